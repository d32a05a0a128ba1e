// The page. Names and logs are hostile: all that is shown goes through h(), which makes text nodes and never parses.

const $ = selector => document.querySelector(selector);
const {words, simulated} = JSON.parse($('#setup').textContent);
const lang = document.documentElement.lang;
const token = new URLSearchParams(location.search).get('token');

// h('a.card.wide', {href}, ...children) makes an element. Children that are false or missing are left out.
function h(name, ...children) {
  const [tag, ...classes] = name.split('.');
  const element = document.createElement(tag || 'div');
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    const {vars = {}, ...properties} = children.shift();
    Object.assign(element, properties);
    for (const [key, value] of Object.entries(vars)) element.style.setProperty('--' + key, value);
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(child => child || child === 0));
  return element;
}

const say = (word, fields = {}) => words[word].replace(/\{(\w+)\}/g, (_, name) => fields[name]);
const dotted = (...parts) => parts.filter(Boolean).join(' · ');
const percent = share => Math.round(share * 100) + '%';
const oClock = hour => String(hour).padStart(2, '0') + ':00';
const link = (view, params) => `#${view}?${new URLSearchParams(params)}`;
const panel = (title, ...children) => h('section.panel', h('h2', title), children);
const tile = (label, value, note) => h('.tile', h('span.faint', label), h('b', value), note && h('span.faint', note));
const empty = word => h('p.empty', say(word));
const meter = share => h('.meter', {vars: {share}});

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
  const [unit, length] = seconds % 3600 ? ['minute', 60] : ['hour', 3600];
  return (seconds / length).toLocaleString(lang, {style: 'unit', unit});
}

// Talking to the daemon

async function request(path, {params, method, headers, signal} = {}) {
  const response = await fetch(`/api/v1/${path}?${new URLSearchParams({...params, lang})}`, {
    method, signal, headers: {...headers, Authorization: 'Bearer ' + token},
  }).catch(() => { throw new Error(say('offline')); });
  if (!response.ok && response.status !== 304) throw new Error(await response.text());
  return response;
}

const troubles = new Map();
function setTrouble(path, error) {
  if (error) troubles.set(path, error.message); else troubles.delete(path);
  fill($('#trouble'), [...troubles.values()][0]).hidden = troubles.size === 0;
}

let leaving = new AbortController();

// Redrawing would undo a selection, so it waits long enough for the text to be copied.
let selectedAt = 0;
document.addEventListener('selectionchange', () => selectedAt = getSelection().isCollapsed ? 0 : Date.now());
const isCopying = () => Date.now() - selectedAt < 15_000;

// watch hands show what is at path, and again whenever that has changed, until the view is left.
async function watch(path, params, seconds, show) {
  const {signal} = leaving;
  for (let tag = ''; !signal.aborted; await new Promise(wake => setTimeout(wake, seconds * 1000))) {
    if (tag && (document.hidden || isCopying())) continue;
    try {
      const response = await request(path, {params, signal, headers: {'If-None-Match': tag}});
      if (response.ok) show(await response.json());
      tag = response.headers.get('ETag');
      setTrouble(path);
    } catch (error) {
      if (!signal.aborted) setTrouble(path, error);
    }
  }
}

// Runs

const tones = {
  running: 'good', succeeded: 'done', done: 'done', failed: 'bad', gave_up: 'warn', kept: 'warn', off: 'warn',
  hunting: 'busy', ordering: 'busy', queued: 'busy', starting: 'busy', stopping: 'busy',
  acquired: 'good', started: 'good', checkpoint: 'busy', warning: 'warn', rejected: 'warn', billing: 'warn', lost: 'bad', error: 'bad',
};
const badge = (state, text) => h(`span.badge.${tones[state] ?? 'plain'}`, text);
const machineText = run => run.gpus ? `${run.gpus} × ${run.gpu}` : (run.wants ?? []).join(', ') || '-';

function runRow(run) {
  const note = run.last_checkpoint ? [say('checkpoint'), ' ', ago(run.last_checkpoint)] : run.looks > 0 && say('looks', {count: run.looks});
  return h('a.run', {href: link('run', {id: run.id})},
    h('.who', h('b', run.name), h('span.faint', dotted(run.id, momentText(run.created)))),
    h('.state', badge(run.state, run.state_text)),
    h('.what', h('span', dotted(machineText(run), run.account)), h('span.faint', note)),
    h('b.amount', run.cost_text));
}

function runsView({before}) {
  const counts = h('.contents'), spent = h('.contents'), list = h('.contents');
  watch('runs', before && {before}, 2, ({runs, older}) => {
    const open = runs.filter(run => !run.closed), closed = runs.filter(run => run.closed);
    fill(counts, tile(say('open'), open.length), tile(say('billing'), open.filter(run => run.billing).length));
    fill(list,
      runs.length === 0 && empty('noRuns'),
      [open, closed].map(group => group.length > 0 && h('section.panel.rows', group.map(runRow))),
      h('.spread',
        before && h('a.button', {href: '#runs'}, say('newest')),
        older && h('a.button', {href: link('runs', {before: older})}, say('older'))));
  });
  if (before) return list;
  watch('spending', {}, 10, spending =>
    fill(spent, tile(say('today'), costsText(spending.today)), tile(say('month'), costsText(spending.last_30_days))));
  return [h('.tiles', counts, spent), list];
}

function askToStop(run, path) {
  const stop = async ({target}) => {
    target.disabled = true;
    try {
      await request(path + '/stop', {method: 'POST'});
      dialog.close();
    } catch (error) {
      fill(trouble, error.message);
      target.disabled = false;
    }
  };
  const trouble = h('p.bad', {role: 'alert'});
  const dialog = h('dialog', {onclose: () => dialog.remove()},
    h('h2', say('stopAsk', {name: run.name})), h('p', say('stopMeans')), trouble,
    h('.spread', h('button', {onclick: () => dialog.close()}, say('cancel')), h('button.danger', {onclick: stop}, say('stop'))));
  $('main').append(dialog);
  dialog.showModal();
}

function timelineItems(run) {
  let day;
  return run.timeline.map(({time, type, text}) => [
    day !== dayText(time) && h('li.day', day = dayText(time)),
    h(`li.${tones[type] ?? 'plain'}`, h('time', timeText(time)), h('span', text)),
  ]);
}

// follow refills a box that scrolls, and keeps to its end unless the reader has scrolled up.
function follow(box, ...children) {
  const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 24;
  fill(box, children);
  if (atEnd) box.scrollTop = box.scrollHeight;
}

function runView({id}) {
  const path = 'runs/' + encodeURIComponent(id);
  const title = h('.title'), tiles = h('.tiles'), timeline = h('ol.timeline', {tabIndex: 0}), log = h('pre.log', {tabIndex: 0});
  const stop = h('button.danger', {id: 'stop', hidden: true});
  watch(path, {}, 1, run => {
    fill(title, h('h1', run.name), badge(run.state, run.state_text), h('code.faint', run.command));
    Object.assign(fill(stop, say(run.stop_requested ? 'stopping' : 'stop')),
      {hidden: Boolean(run.closed), disabled: run.stop_requested, onclick: () => askToStop(run, path)});
    fill(tiles,
      tile(say('machine'), machineText(run), dotted(run.account, run.region, run.instance)),
      tile(say('cost'), run.cost_text, run.price && say('perHour', {price: money(run.price, run.currency)})),
      tile(say('checkpoint'), run.last_checkpoint ? ago(run.last_checkpoint) : '-', run.last_checkpoint && momentText(run.last_checkpoint)));
    follow(timeline, run.timeline_cut && h('li.day', say('earlier', {run: run.id})), timelineItems(run));
  });
  watch(path + '/log', {}, 1, ({text, cut}) =>
    follow(log, cut && h('span.faint', say('logCut', {run: id}) + '\n'), text || h('span.faint', say('noLog'))));
  return [
    h('a.back', {href: '#runs'}, '← ', say('allRuns')), h('.spread', title, stop), tiles,
    h('.pair', panel(say('timeline'), timeline), panel(say('log'), log)),
  ];
}

// The market

const weekdays = [1, 2, 3, 4, 5, 6, 0];

// heatMap colours each hour of the week by where its value lies between low and high.
function heatMap({week, currency}, {title, hue, value, low, high, format}) {
  const readout = h('p.faint', say('point'));
  const cell = (supply, weekday, hour) => {
    const when = `${weekdayText(weekday)} ${oClock(hour)}`;
    const text = !supply ? dotted(when, say('unseen')) : say('cell', {
      when, share: percent(supply.in_stock), idle: supply.idle.toFixed(1), price: supply.price ? money(supply.price, currency) : '-',
    });
    const level = !supply || value(supply) === null ? null : high > low ? (value(supply) - low) / (high - low) : 0.5;
    return h(level === null ? '.cell.unseen' : '.cell', {title: text, vars: {level}, onpointerenter: () => fill(readout, text)});
  };
  return h(`section.panel.${hue}`,
    h('.spread', h('h2', title), h('.legend.faint', format(low), h('.ramp'), format(high))),
    h('.heat',
      h('span'), [0, 3, 6, 9, 12, 15, 18, 21].map(hour => h('span.hour', hour)),
      weekdays.map(weekday => [h('span', weekdayText(weekday)), week[weekday].map((supply, hour) => cell(supply, weekday, hour))])),
    readout);
}

function marketView(params) {
  const choice = h('select', {ariaLabel: say('model'), hidden: true}), advice = h('.advice'), maps = h('.contents');
  watch('history', {...params, timezone: Intl.DateTimeFormat().resolvedOptions().timeZone}, 60, ({series, shown}) => {
    if (!shown) return fill(maps, empty('noHistory'));
    const isShown = s => s.account === shown.account && s.gpu === shown.gpu && s.spot === shown.spot;
    fill(choice, series.map(s => h('option', {selected: isShown(s)}, dotted(s.gpu, s.account, s.spot && say('spot')))));
    Object.assign(choice, {hidden: false, onchange: () => location.hash = link('market', series[choice.selectedIndex])});
    const best = shown.window, prices = shown.week.flat().map(supply => supply?.price).filter(Boolean);
    const zone = shown.timezone || 'UTC' + (shown.to.match(/[+-]\d\d:\d\d$/) ?? '');
    fill(advice,
      best && h('b', say('best', {from: oClock(best.from), to: oClock(best.to), share: percent(best.in_stock)})),
      h('span.faint', say('seen', {date: dayText(shown.from), zone})));
    fill(maps,
      heatMap(shown, {title: say('inStock'), hue: 'stock', value: s => s.in_stock, low: 0, high: 1, format: percent}),
      prices.length > 0 && heatMap(shown, {
        title: say('price'), hue: 'price', value: s => s.price || null,
        low: Math.min(...prices), high: Math.max(...prices), format: price => money(price, shown.currency),
      }));
  });
  return [h('.spread.wrap', advice, choice), maps];
}

// The lab

const ownerOf = card => card.owner || say('unknown');
const usersOf = card => card.users?.map(({name}) => name || say('unknown')).join(', ') || ownerOf(card);
const gib = mib => mib === null ? '?' : Math.round(mib / 1024);

function cardTile(card, lab, hues) {
  const holder = lab.idle_holders?.find(({index}) => index === card.index);
  return h(card.idle ? '.card.free' : '.card.owned', {vars: {hue: hues.get(ownerOf(card))}},
    h('span.faint', `${card.index} · ${card.name.replace(/^NVIDIA (GeForce )?/, '')}`),
    h('b', card.idle ? say('idle') : usersOf(card)),
    h('code.faint', {title: card.command}, card.claim || card.command || '\u00a0'),
    meter(card.memory_used_mib / card.memory_total_mib || 0),
    h('span.faint', dotted(`${gib(card.memory_used_mib)}/${gib(card.memory_total_mib)} GiB`,
      card.load_percent !== null && say('load', {percent: card.load_percent + '%'}))),
    holder && h('span.warn', say('idleSince', {time: momentText(holder.since)})),
    card.fault && h('span.bad', card.fault));
}

function labPanel(lab, hues) {
  return h('section.panel',
    h('.spread', h('h2', dotted(lab.host, lab.account)), h('span.faint', ago(lab.at))),
    lab.error_text ? h('p.bad', lab.error_text) : h('.cards', (lab.cards ?? []).map(card => cardTile(card, lab, hues))),
    lab.queue?.length > 0 && h('.chips', h('span.faint', say('queue')),
      lab.queue.map(waiter => h('span.badge.plain', dotted(waiter.user, waiter.label, `${waiter.gpus} GPU`)))));
}

function labView() {
  const view = h('.contents');
  watch('labs', {}, 5, labs => {
    if (labs.length === 0) return fill(view, empty('noLabs'));
    const cards = labs.flatMap(lab => lab.cards ?? []), held = new Map();
    for (const card of cards.filter(card => !card.idle)) held.set(ownerOf(card), (held.get(ownerOf(card)) ?? 0) + 1);
    const hues = new Map([...held.keys()].sort().map((owner, i) => [owner, 255 + i * 137.5])); // the golden angle keeps them apart
    fill(view,
      panel(say('byOwner'), h('.chips',
        [...held].sort((a, b) => b[1] - a[1]).map(([owner, count]) => h('span.badge.owned', {vars: {hue: hues.get(owner)}}, dotted(owner, count))),
        h('span.badge.plain', `${say('idle')} · ${cards.filter(card => card.idle).length}`))),
      labs.map(lab => labPanel(lab, hues)));
  });
  return view;
}

// Schedules

function schedulePanel(schedule) {
  return h('section.panel',
    h('.spread', h('h2', schedule.name), badge(schedule.state, words[schedule.state] ?? schedule.state)),
    h('p', h('code', schedule.cron), ' ', h('span.faint', dotted(schedule.timezone,
      schedule.window_seconds && say('window', {duration: durationText(schedule.window_seconds)}), schedule.until && say('until', {time: schedule.until})))),
    schedule.next?.length > 0 && h('.chips', h('span.faint', say('next')), ago(schedule.next[0]),
      schedule.next.map(at => h('span.badge.plain', appointmentText(at)))),
    schedule.last_run && h('.chips', h('span.faint', say('lastRun')), h('a', {href: link('run', {id: schedule.last_run})}, schedule.last_run)));
}

function schedulesView() {
  const view = h('.contents');
  watch('schedules', {}, 5, schedules => fill(view, schedules.length ? schedules.map(schedulePanel) : empty('noSchedules')));
  return view;
}

// Spending

const hoursText = cost => say('gpuHours', {hours: cost.gpu_hours.toFixed(1)});

function dayChart({days, by_day}, currency) {
  const costs = new Map(by_day.filter(cost => cost.currency === currency).map(cost => [cost.key, cost]));
  const most = Math.max(...[...costs.values()].map(cost => cost.cost)), readout = h('p.faint', say('point'));
  const label = day => dayText(day + 'T12:00');
  const bar = day => {
    const cost = costs.get(day), text = dotted(label(day), cost ? costText(cost) : money(0, currency), cost && hoursText(cost));
    return h('.bar', {title: text, vars: {share: cost?.cost / most || 0}, onpointerenter: () => fill(readout, text)});
  };
  return panel(say('byDay', {currency}), h('span.faint', money(most, currency)), h('.bars', days.map(bar)),
    h('.spread.faint', h('span', label(days[0])), h('span', label(days.at(-1)))), readout);
}

function spendingView() {
  const view = h('.contents');
  watch('spending', {}, 10, spending => {
    if (spending.total.length === 0) return fill(view, empty('noCosts'));
    const total = cost => spending.total.find(({currency}) => currency === cost.currency).cost;
    fill(view,
      h('.tiles', [['today', spending.today], ['month', spending.last_30_days], ['ever', spending.total]]
        .map(([word, costs]) => tile(say(word), costsText(costs)))),
      spending.last_30_days.map(({currency}) => dayChart(spending, currency)),
      panel(say('byModel'), spending.by_gpu.map(cost =>
        h('.model', h('span', cost.key || '-'), meter(cost.cost / total(cost) || 0), h('span.faint', hoursText(cost)), h('b.amount', costText(cost))))),
      h('p.faint', say('estimate')));
  });
  return view;
}

// Getting about

const tabs = new Map([['runs', runsView], ['market', marketView], ['lab', labView], ['schedules', schedulesView], ['spending', spendingView]]);

function route() {
  leaving.abort();
  leaving = new AbortController();
  troubles.clear();
  setTrouble();
  const [name, query] = location.hash.slice(1).split('?');
  const tab = tabs.has(name) ? name : 'runs', view = name === 'run' ? runView : tabs.get(tab);
  fill($('nav'), [...tabs.keys()].map(key => h('a', {href: '#' + key, ariaCurrent: key === tab ? 'page' : null}, say(key))));
  fill($('#lang'), say('otherLang')).href = `?${new URLSearchParams({token, lang: lang === 'zh' ? 'en' : 'zh'})}${location.hash}`;
  fill($('main'), view(Object.fromEntries(new URLSearchParams(query))));
  scrollTo(0, 0);
}

fill($('#simulated'), say('simulated')).hidden = !simulated;
addEventListener('hashchange', route);
route();
setInterval(() => {
  for (const element of document.querySelectorAll('time.ago')) element.firstChild.data = agoText(element.dateTime);
}, 1000);
