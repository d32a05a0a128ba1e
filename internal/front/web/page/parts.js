// Parts that several views use.

const link = (view, params) => `#${view}?${new URLSearchParams(params)}`;
const panel = (title, ...children) => h('section.panel', h('h2', title), children);
const tile = (label, value, note) => h('.tile', h('span.faint', label), h('b', value), note && h('span.faint', note));
const meter = share => h('.meter', {vars: {share}});
const button = (word, onclick) => h('button', {key: word, name: word, onclick}, say(word));
const dangerButton = (word, onclick) => h('button.danger', {key: word, name: word, onclick}, say(word));

// withCommands sets what stands between backquotes as code.
const withCommands = text => text.split('`').map((part, i) => i % 2 ? h('code', part) : part);
const empty = word => h('p.empty', withCommands(say(word)));

// A panel's readout shows the figures of what is pointed at, since a phone has no tooltips.
const readout = () => h('p.faint.readout', say('point'));
const readOut = (event, text) => update(event.currentTarget.closest('.panel').querySelector('.readout'), text);

const tones = {
  running: 'good', on: 'good', succeeded: 'done', done: 'done', failed: 'bad', diverged: 'bad', on_unattended: 'bad',
  gave_up: 'warn', kept: 'warn', held: 'warn', off: 'warn', hunting: 'busy', ordering: 'busy', queued: 'busy', starting: 'busy', stopping: 'busy',
  acquired: 'good', started: 'good', checkpoint: 'busy', warning: 'warn', rejected: 'warn', billing: 'warn', lost: 'bad', error: 'bad',
};
const badge = (state, text) => h(`span.badge.${tones[state] ?? 'plain'}`, text);
const cardsText = machine => machine.gpus ? `${machine.gpus} × ${machine.gpu}` : (machine.wants ?? []).join(', ') || '-';
