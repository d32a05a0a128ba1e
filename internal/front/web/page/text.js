// Words, amounts and times, in the page's language.

const {words, simulated} = JSON.parse($('#setup').textContent);
const lang = document.documentElement.lang;

const say = (word, fields = {}) => words[word].replace(/\{(\w+)\}/g, (_, name) => fields[name]);
const dotted = (...parts) => parts.filter(Boolean).join(' · ');
const percent = share => Math.round(share * 100) + '%';
const oClock = hour => String(hour).padStart(2, '0') + ':00';

function money(amount, currency) {
  const number = amount.toLocaleString('en', {minimumFractionDigits: 2, maximumFractionDigits: amount < 1 ? 3 : 2});
  const sign = {CNY: '¥', USD: '$'}[currency];
  return sign ? sign + number : `${number} ${currency}`;
}
const costText = cost => (cost.at_most ? '≤' : '') + money(cost.cost, cost.currency);
const costsText = costs => costs.map(costText).join(' + ') || '0';

function dateFormat(options) {
  let format; // made on first use, because that is slow
  return at => (format ??= new Intl.DateTimeFormat(lang, {hourCycle: 'h23', ...options})).format(new Date(at));
}
const clockOptions = {hour: '2-digit', minute: '2-digit'};
const dayText = dateFormat({month: 'short', day: 'numeric'});
const timeText = dateFormat({...clockOptions, second: '2-digit'});
const momentText = dateFormat({month: 'short', day: 'numeric', ...clockOptions});
const appointmentText = dateFormat({weekday: 'short', month: 'short', day: 'numeric', ...clockOptions});
const weekdayOf = dateFormat({weekday: 'short'});
const weekdayText = weekday => weekdayOf(new Date(2023, 0, 1 + weekday)); // that year began on a Sunday

let relative;
function agoText(at) {
  const seconds = (new Date(at) - Date.now()) / 1000;
  const [unit, length] = [['day', 86400], ['hour', 3600], ['minute', 60]].find(([, n]) => Math.abs(seconds) >= n) ?? ['second', 1];
  relative ??= new Intl.RelativeTimeFormat(lang, {style: 'short'});
  return relative.format(Math.round(seconds / length), unit);
}
const ago = at => h('time.ago', {dateTime: at}, agoText(at));

function durationText(seconds) {
  const [unit, length] = seconds < 60 ? ['second', 1] : seconds % 3600 ? ['minute', 60] : ['hour', 3600];
  return (seconds / length).toLocaleString(lang, {style: 'unit', unit, maximumFractionDigits: 1});
}

// A metric that is not finite arrives as a string.
function numberText(value) {
  if (typeof value !== 'number') return value ?? '-';
  if (Number.isInteger(value)) return String(value);
  return Math.abs(value) < 1e-3 ? value.toExponential(2) : String(Number(value.toPrecision(4)));
}

const browserZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;
const offsetOf = timestamp => 'UTC' + (timestamp.match(/[+-]\d\d:\d\d$/) ?? '');
