// Spending.

const hoursText = cost => say('gpuHours', {hours: cost.gpu_hours.toFixed(1)});

function dayChart({days, by_day}, currency) {
  const costs = new Map(by_day.filter(cost => cost.currency === currency).map(cost => [cost.key, cost]));
  const most = Math.max(...[...costs.values()].map(cost => cost.cost));
  const label = day => dayText(day + 'T12:00');
  const bar = day => {
    const cost = costs.get(day), text = dotted(label(day), cost ? costText(cost) : money(0, currency), cost && hoursText(cost));
    return h('.bar', {title: text, vars: {share: cost?.cost / most || 0}, onpointerenter: event => readOut(event, text)});
  };
  return panel(say('byDay', {currency}), h('span.faint', money(most, currency)), h('.bars', days.map(bar)),
    h('.spread.faint', h('span', label(days[0])), h('span', label(days.at(-1)))), readout());
}

// shares has a row for each cost, with its share of those in its currency.
function shares(costs, label) {
  const total = ({currency}) => costs.filter(cost => cost.currency === currency).reduce((sum, {cost}) => sum + cost, 0);
  return costs.map(cost =>
    h('.model', h('span', label(cost) || '-'), meter(cost.cost / total(cost) || 0), h('span.faint', hoursText(cost)), h('b.amount', costText(cost))));
}

const monthText = dateFormat({year: 'numeric', month: 'long'});

function monthsPanel({by_month, by_month_and_account}) {
  const months = [...new Set(by_month.map(({key}) => key))].reverse(), of = (costs, month) => costs.filter(({key}) => key === month);
  return panel(say('byMonth'), months.map(month => [
    h('.spread.month', h('b', monthText(month + '-15T12:00')), h('b.amount', costsText(of(by_month, month)))),
    shares(of(by_month_and_account, month), cost => cost.name),
  ]));
}

function spendingView() {
  const view = h('.contents');
  watch('spending', {}, 10, spending => update(view, spending.total.length === 0 ? empty('noCosts') : [
    h('.tiles',
      tile(say('today'), costsText(spending.today)),
      tile(say('thisMonth'), costsText(spending.this_month), spending.month_left && say('monthLeft', {left: spending.month_left})),
      tile(say('last30Days'), costsText(spending.last_30_days)), tile(say('ever'), costsText(spending.total))),
    spending.last_30_days.map(({currency}) => dayChart(spending, currency)),
    monthsPanel(spending),
    panel(say('byModel'), shares(spending.by_gpu, cost => cost.key)),
    h('p.faint', say('estimate')),
  ]));
  return view;
}
