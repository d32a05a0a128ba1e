// Schedules.

function schedulePanel(schedule) {
  const {name, last, next} = schedule;
  const zone = schedule.timezone || say('daemonZone', {zone: schedule.daemon_zone});
  const change = verb => () => ask(say(verb), {proceed: async () => void await post(pathOf('schedules', name, verb))});
  return h('section.panel', {key: name},
    h('.spread', h('h2', name), schedule.trouble ? badge('failed', say('cannotStart')) : badge(schedule.state, schedule.state_text)),
    schedule.trouble && h('p.note.bad', {key: 'trouble'}, withCommands(schedule.trouble_text)),
    h('p', h('code', schedule.cron), ' ', h('span.faint', dotted(
      schedule.until && say('until', {time: schedule.until}), say('inZone', {zone}),
      schedule.window_seconds && say('window', {duration: durationText(schedule.window_seconds)})))),
    next?.length > 0 && h('.chips', {key: 'next'}, h('span.faint', say('next', {zone: browserZone()})), ago(next[0]),
      next.map(at => h('span.badge.plain', appointmentText(at)))),
    last && h('.chips', {key: 'last'}, h('span.faint', say('lastRun')), h('a', {href: link('run', {id: last.id})}, last.id),
      badge(last.exit_code && last.state === 'kept' ? 'failed' : last.state, schedule.last_text), h('span.faint', momentText(last.created))),
    h('.chips', {key: 'verbs'},
      schedule.state !== 'running' && button('runNow', () => askToSpend(say('runNowAsk', {name}), {verb: 'schedule', name})),
      schedule.paused ? button('resume', change('resume')) : button('pause', change('pause'))));
}

function schedulesView() {
  const view = h('.contents');
  watch('schedules', {}, 2, schedules => update(view, schedules.length ? schedules.map(schedulePanel) : empty('noSchedules')));
  return view;
}
