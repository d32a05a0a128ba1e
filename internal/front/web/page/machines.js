// The machines that snipe holds or has left.

// notesOf shows what still needs the user, such as results on a disk that will be wiped.
const notesOf = notes => notes.map(({run, name, text}) =>
  h('p.note.warn', {key: run}, h('a', {href: link('run', {id: run})}, name), ' ', withCommands(text)));

function machineVerbs(machine) {
  const name = machine.name || machine.instance, isOn = ['on', 'starting', 'on_unattended'].includes(machine.state);
  const stopPath = machine.name ? pathOf('machines', name, 'down') : pathOf('runs', machine.run, 'stop');
  return h('.chips',
    machine.run && h('a.button', {href: link('run', {id: machine.run})}, say('lastRun')),
    (machine.can_extend_time || machine.can_extend_budget) && button('extend', () => askToExtend(name, machine.run, machine)),
    machine.name && machine.state === 'off' && button('up', () => askToSpend(say('upAsk', {name}), {verb: 'up', name})),
    isOn && (machine.name || machine.state !== 'on_unattended') && dangerButton('down', () => askToEnd(say('downAsk', {name}), 'downMeans', 'down', stopPath)));
}

function machinePanel(machine) {
  const fact = (word, value) => value && h('.fact', {key: word}, h('span.faint', say(word)), h('span', value));
  return h('section.panel', {key: dotted(machine.name, machine.account, machine.instance)},
    h('.spread', h('h2', machine.name || machine.instance), badge(machine.state === 'off' ? 'plain' : machine.state, machine.state_text)),
    h('.facts',
      fact('machine', machine.gpus && dotted(cardsText(machine), machine.account, machine.name && machine.instance)),
      fact('cost', machine.currency && money(machine.cost, machine.currency)),
      fact('anHour', machine.currency && money(machine.per_hour, machine.currency)),
      fact('keptOnBy', machine.use_text),
      fact('stopsIfIdle', machine.stops_at && momentText(machine.stops_at)),
      fact('wiped', machine.wiped_at && momentText(machine.wiped_at))),
    machineVerbs(machine));
}

function machinesView() {
  const view = h('.contents');
  watch('machines', {}, 1, ({checked, machines, notes, unchecked}) => update(view,
    h('p.faint', {key: 'age'}, checked ? [say('checked'), ' ', ago(checked)] : say('checking')),
    unchecked.map(text => h('p.note.bad', text)), notesOf(notes),
    checked && machines.length === 0 ? empty('noMachines') : machines.map(machinePanel)));
  return view;
}
