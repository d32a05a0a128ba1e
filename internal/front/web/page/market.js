// The market's stock and prices, by hour of the week.

const weekdays = [1, 2, 3, 4, 5, 6, 0];

// heatMap colours each hour of the week by where its value lies between low and high.
function heatMap({week, currency}, {title, hue, value, low, high, format}) {
  const cell = (supply, weekday, hour) => {
    const when = `${weekdayText(weekday)} ${oClock(hour)}`;
    const text = !supply ? dotted(when, say('unseen')) : say('cell', {
      when, share: percent(supply.in_stock), idle: supply.idle.toFixed(1), price: supply.price ? money(supply.price, currency) : '-',
    });
    const level = !supply || value(supply) === null ? null : high > low ? (value(supply) - low) / (high - low) : 0.5;
    return h(level === null ? '.cell.unseen' : '.cell', {title: text, vars: {level}, onpointerenter: event => readOut(event, text)});
  };
  return h(`section.panel.${hue}`,
    h('.spread', h('h2', title), h('.legend.faint', format(low), h('.ramp'), format(high))),
    h('.heat',
      h('span'), [0, 3, 6, 9, 12, 15, 18, 21].map(hour => h('span.hour', hour)),
      weekdays.map(weekday => [h('span', weekdayText(weekday)), week[weekday].map((supply, hour) => cell(supply, weekday, hour))])),
    readout());
}

function marketView(params) {
  const choice = h('select', {ariaLabel: say('model'), hidden: true}), advice = h('.advice'), maps = h('.contents');
  watch('history', {...params, timezone: browserZone()}, 60, ({series, shown, caveat}) => {
    if (!shown) return update(maps, empty('noHistory'));
    const isShown = s => s.account === shown.account && s.gpu === shown.gpu && s.spot === shown.spot;
    update(choice, series.map(s => h('option', {defaultSelected: isShown(s)}, dotted(s.gpu, s.account, s.spot && say('spot')))));
    Object.assign(choice, {hidden: false, onchange: () => location.hash = link('market', series[choice.selectedIndex])});
    const best = shown.window, prices = shown.week.flat().map(supply => supply?.price).filter(Boolean);
    const zone = shown.timezone || offsetOf(shown.to);
    update(advice,
      best && h('b', say('best', {from: oClock(best.from), to: oClock(best.to), share: percent(best.in_stock)})),
      caveat && h('p', caveat),
      h('span.faint', say('seen', {date: dayText(shown.from), zone})));
    update(maps,
      heatMap(shown, {title: say('inStock'), hue: 'stock', value: s => s.in_stock, low: 0, high: 1, format: percent}),
      prices.length > 0 && heatMap(shown, {
        title: say('price'), hue: 'price', value: s => s.price || null,
        low: Math.min(...prices), high: Math.max(...prices), format: price => money(price, shown.currency),
      }));
  });
  return [h('.spread.wrap', advice, choice), maps];
}
