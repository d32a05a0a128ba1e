// Curves of metrics. Only the lines are SVG, stretched to fit, so that the labels keep their size on a phone.

const hueOf = index => 165 + index * 137.5; // the golden angle keeps them apart
const isFinitePoint = ({x, y}) => typeof x === 'number' && typeof y === 'number';

// scaleOf returns the range of values, and where a value lies in it, from 0 to 100.
function scaleOf(values) {
  const low = Math.min(...values), high = Math.max(...values);
  return {low, high, at: value => high > low ? (value - low) / (high - low) * 100 : 50};
}

// lineOf lifts the pen at a value that is not finite. Each stroke begins with a dot, so that a lone point shows.
function lineOf(points, across, up) {
  return points.map((point, i) => {
    if (!isFinitePoint(point)) return '';
    const place = `${across.at(point.x).toFixed(2)} ${(100 - up.at(point.y)).toFixed(2)}`;
    return i > 0 && isFinitePoint(points[i - 1]) ? 'L' + place : `M${place}h0`;
  }).join('');
}

// chart draws one metric. stepText words a place along it.
function chart({metric, curves}, stepText = step => say('step', {step: numberText(step)})) {
  const points = curves.flatMap(curve => curve.points).filter(isFinitePoint), several = curves.length > 1;
  const title = h('.spread', h('h2', metric), !several && h('b', numberText(curves[0].points.at(-1)?.y)));
  if (points.length === 0) return h('section.panel.chart', {key: metric}, title);
  const across = scaleOf(points.map(({x}) => x)), up = scaleOf(points.map(({y}) => y));
  const onpointermove = event => {
    const {left, width} = event.currentTarget.getBoundingClientRect(), step = across.low + (event.clientX - left) / width * (across.high - across.low);
    const nearest = among => among.reduce((a, b) => Math.abs(b.x - step) < Math.abs(a.x - step) ? b : a);
    readOut(event, dotted(stepText(nearest(points).x), ...curves.map(curve => (several ? curve.label + ': ' : '') + numberText(nearest(curve.points).y))));
  };
  return h('section.panel.chart', {key: metric}, title,
    h('.plot',
      h('.axis.faint', h('span', numberText(up.high)), h('span', numberText(up.low))),
      h('svg', {attrs: {viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': metric}, onpointermove},
        curves.map((curve, i) => h('path.owned', {vars: {hue: hueOf(i)}, attrs: {d: lineOf(curve.points, across, up)}}))),
      h('.spread.faint', h('span', stepText(across.low)), h('span', stepText(across.high)))),
    several && h('.chips', curves.map((curve, i) => h('span.badge.owned', {vars: {hue: hueOf(i)}}, curve.label))),
    readout());
}

// chartsOf shows the curves of a run or a sweep, with a choice of metric if there are more than it draws.
function chartsOf(id) {
  const view = h('.contents');
  const askFor = watch(pathOf('runs', id, 'charts'), {}, 3, ({names, metrics, cards}) => update(view,
    names.length > metrics.length && h('select', {ariaLabel: say('metric'), onchange: ({target}) => askFor(target.value ? {metric: target.value} : {})},
      h('option', {value: ''}, say('mainMetrics')), names.map(name => h('option', {key: name, value: name}, name))),
    metrics.length + cards.length > 0 && h('.charts', metrics.map(each => chart(each)), cards.map(each => chart(each, durationText)))));
  return view;
}
