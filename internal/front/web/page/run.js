// One run.

function timelineItems(run) {
  let day;
  return run.timeline.map(({time, type, text}) => [
    day !== dayText(time) && h('li.day', {key: dayText(time)}, day = dayText(time)),
    h(`li.${tones[type] ?? 'plain'}`, {key: time}, h('time', timeText(time)), h('span', text)),
  ]);
}

// following returns a panel that keeps to the end of box, and the function that gives it new content.
// While the reader has scrolled up or selected text there, new content waits behind a button.
function following(title, box) {
  let waiting;
  const toEnd = () => box.scrollTop = box.scrollHeight;
  const catchUp = h('button.catch-up', {hidden: true, onclick: () => draw(getSelection().removeAllRanges(), toEnd())}, say('newOutput'));
  function draw() {
    const selection = getSelection(), atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 24;
    catchUp.hidden = !waiting || atEnd && (selection.isCollapsed || !box.contains(selection.anchorNode));
    if (!waiting || !catchUp.hidden) return;
    update(box, waiting);
    waiting = null;
    toEnd();
  }
  box.onscroll = draw;
  return [h('section.panel.following', h('h2', title), box, catchUp), (...children) => draw(waiting = children)];
}

function runVerbs(run) {
  const stop = () => askToEnd(say('stopAsk', {name: run.name}), run.is_trial ? 'stopTrialMeans' : 'stopMeans', 'stop', pathOf('runs', run.id, 'stop'));
  return h('.chips',
    run.sweep && h('a.button', {href: link('sweep', {id: run.sweep})}, say('itsSweep')),
    (run.can_extend_time || run.can_extend_budget) && button('extend', () => askToExtend(run.name, run.id, run)),
    run.can_retry && button('retry', () => askToRetry(run.name, run.id)),
    !run.closed && h('button.danger', {key: 'stop', id: 'stop', disabled: run.stop_requested, onclick: stop}, say(run.stop_requested ? 'stopping' : 'stop')));
}

function runView({id}) {
  const head = h('.contents');
  const [timeline, showTimeline] = following(say('timeline'), h('ol.timeline', {tabIndex: 0}));
  const [log, showLog] = following(say('log'), h('pre.log', {tabIndex: 0}));
  let run, machines, timelineShown;
  const draw = () => update(head,
    h('.spread.wrap', {key: 'title'},
      h('.title', h('h1', run.name), badge(run.state, run.state_text), stateAge(run, machines?.checked), h('code.faint', run.command)), runVerbs(run)),
    notesOf(machines?.notes.filter(note => note.run === run.id) ?? []),
    (run.waiting_text || run.progress_text) && h('p.progress', run.waiting_text || run.progress_text),
    h('.tiles', {key: 'tiles'},
      tile(say('machine'), cardsText(run), dotted(run.account, run.region, run.instance)),
      tile(say('cost'), run.cost_text, run.price && say('perHour', {price: money(run.price, run.currency)})),
      tile(say('checkpoint'), run.last_checkpoint ? ago(run.last_checkpoint) : '-', run.last_checkpoint && momentText(run.last_checkpoint))));
  watch(pathOf('runs', id), {}, 1, answer => {
    draw(run = answer);
    if (timelineShown === JSON.stringify(run.timeline)) return;
    timelineShown = JSON.stringify(run.timeline);
    showTimeline(run.timeline_cut && h('li.day', say('earlier', {run: run.id})), timelineItems(run));
  });
  watch('machines', {}, 5, answer => {
    machines = answer;
    if (run) draw();
  });
  watch(pathOf('runs', id, 'log'), {}, 1, ({text, cut}) =>
    showLog(cut && h('span.faint', say('logCut', {run: id}) + '\n'), text || h('span.faint', say('noLog'))));
  return [h('a.back', {href: '#runs'}, '← ', say('allRuns')), head, h('.pair', timeline, log), chartsOf(id)];
}
