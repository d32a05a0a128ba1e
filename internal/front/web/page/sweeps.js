// Sweeps, and the trials of one.

const sweepBadge = sweep => badge(sweep.state, sweep.state_text);

function sweepsView() {
  const view = h('.contents');
  watch('sweeps', {}, 3, sweeps => update(view, sweeps.length === 0 ? empty('noSweeps') : h('section.panel.rows', sweeps.map(sweep =>
    h('a.run', {key: sweep.id, href: link('sweep', {id: sweep.id})},
      h('.who', h('b', sweep.sweep), h('span.faint', dotted(sweep.id, momentText(sweep.created)))),
      h('.state', sweepBadge(sweep)), h('.what', sweep.counts_text), h('b.amount', sweep.cost_text))))));
  return view;
}

// trialsTable calls sortBy with a column's name, after a minus sign to reverse the order.
function trialsTable({params, metric, sort, trials}, sortBy) {
  const columns = [
    ['run', say('trial'), trial => trial.state === 'waiting' ? trial.name : h('a', {href: link('run', {id: trial.id})}, trial.name)],
    ...params.map(name => [name, name, trial => trial.values[name] ?? '-']),
    ['best', say('bestOf', {metric: metric ?? ''}), trial => numberText(trial.best)],
    ['last', say('last'), trial => numberText(trial.last)],
    ['state', say('state'), trial => badge(trial.state, trial.state_text)],
    ['time', say('time'), trial => trial.seconds ? durationText(trial.seconds) : '-'],
    ['cost', say('cost'), trial => trial.cost_text],
  ];
  const heading = ([name, label]) => h('th', {ariaSort: {[name]: 'ascending', ['-' + name]: 'descending'}[sort] ?? null},
    h('button', {name, onclick: () => sortBy(sort === name ? '-' + name : name)}, label));
  return h('.table', {tabIndex: 0}, h('table',
    h('thead', h('tr', columns.map(heading))),
    h('tbody', trials.map(trial => h('tr', {key: trial.id}, columns.map(([, , cell]) => h('td', cell(trial))))))));
}

function sweepView({id}) {
  const head = h('.contents'), table = h('section.panel');
  const askFor = watch(pathOf('sweeps', id), {}, 2, sweep => {
    const open = sweep.exit_code === null, name = sweep.sweep;
    update(head,
      h('.spread.wrap', h('.title', h('h1', name), sweepBadge(sweep)), h('.chips',
        sweep.can_extend_budget && button('extend', () => askToExtend(name, sweep.id, sweep)),
        sweep.can_retry && button('retry', () => askToRetry(name, sweep.id)),
        open && dangerButton('stopSweep', () => askToEnd(say('stopAsk', {name}), 'stopMeans', 'stopSweep', pathOf('sweeps', sweep.id, 'stop'))))),
      h('p.progress', sweep.counts_text),
      h('.tiles', tile(say('cost'), sweep.cost_text), sweep.budget_text && tile(say('budget'), sweep.budget_text)));
    update(table, trialsTable(sweep, sort => askFor({sort})),
      sweep.trial_count > sweep.trials.length && h('p.faint', withCommands(say('someTrials', {count: sweep.trials.length, total: sweep.trial_count, name}))));
  });
  return [h('a.back', {href: '#sweeps'}, '← ', say('allSweeps')), head, chartsOf(id), table];
}
