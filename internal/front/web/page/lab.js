// The cards of the lab servers.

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
    if (labs.length === 0) return update(view, empty('noLabs'));
    const cards = labs.flatMap(lab => lab.cards ?? []), held = new Map();
    for (const card of cards.filter(card => !card.idle)) held.set(ownerOf(card), (held.get(ownerOf(card)) ?? 0) + 1);
    const hues = new Map([...held.keys()].sort().map((owner, i) => [owner, hueOf(i + 1)]));
    update(view,
      panel(say('byOwner'), h('.chips',
        [...held].sort((a, b) => b[1] - a[1]).map(([owner, count]) => h('span.badge.owned', {vars: {hue: hues.get(owner)}}, dotted(owner, count))),
        h('span.badge.plain', `${say('idle')} · ${cards.filter(card => card.idle).length}`))),
      labs.map(lab => labPanel(lab, hues)));
  });
  return view;
}
