// The list of runs.

function runNote(run) {
  if (run.waiting_text || run.progress_text) return run.waiting_text || run.progress_text;
  return run.last_checkpoint ? [say('checkpoint'), ' ', ago(run.last_checkpoint)] : run.looks > 0 && say('looks', {count: run.looks});
}

// Nothing watches a machine that was left on, so its state is only as new as the last check.
const stateAge = (run, checked) => run.state === 'kept' && h('span.faint.age', checked ? [say('checked'), ' ', ago(checked)] : say('checking'));

function runRow(run, checked) {
  return h(run.closed ? 'a.run.closed' : 'a.run', {key: run.id, href: link('run', {id: run.id})},
    h('.who', h('b', run.name), h('span.faint', dotted(run.id, momentText(run.created)))),
    h('.state', badge(run.state, run.state_text), stateAge(run, checked)),
    h('.what', h('span', dotted(cardsText(run), run.account)), h('span.faint', runNote(run))),
    h('b.amount', run.cost_text));
}

function runsView({before}) {
  const counts = h('.contents'), spent = h('.contents'), notes = h('.contents'), verbs = h('.chips'), list = h('.contents');
  let page, checked;
  function draw() {
    const open = page.runs.filter(run => !run.closed), closed = page.runs.filter(run => run.closed);
    update(counts, tile(say('open'), open.length), tile(say('billing'), open.filter(run => run.billing).length));
    update(verbs,
      button('start', () => askToStart(page.saved_jobs)),
      open.length > 0 && dangerButton('stopAll', () => askToEnd(say('stopAllAsk'), 'stopMeans', 'stopAll', 'stop')));
    update(list,
      page.runs.length === 0 ? empty('noRuns') : h('section.panel.rows', [...open, ...closed].map(run => runRow(run, checked))),
      h('.spread',
        before && h('a.button', {href: '#runs'}, say('newest')),
        page.older && h('a.button', {href: link('runs', {before: page.older})}, say('older'))));
  }
  watch('runs', before && {before}, 2, answer => draw(page = answer));
  if (before) return list;
  watch('spending', {}, 10, spending =>
    update(spent, tile(say('today'), costsText(spending.today)), tile(say('thisMonth'), costsText(spending.this_month))));
  watch('machines', {}, 2, machines => {
    update(notes, notesOf(machines.notes));
    checked = machines.checked;
    if (page) draw();
  });
  return [h('.tiles', counts, spent), notes, verbs, list];
}
