// Choosing the view by the address.

const tabs = new Map(Object.entries({
  runs: runsView, sweeps: sweepsView, machines: machinesView, market: marketView, lab: labView, schedules: schedulesView, spending: spendingView,
}));
// details are the views of one thing, with the tab that each belongs to.
const details = new Map(Object.entries({run: ['runs', runView], sweep: ['sweeps', sweepView]}));

function route() {
  leaving.abort();
  leaving = new AbortController();
  troubles.clear();
  setTrouble();
  const [name, query] = location.hash.slice(1).split('?');
  const [tab, view] = details.get(name) ?? (tabs.has(name) ? [name, tabs.get(name)] : ['runs', runsView]);
  update($('nav'), [...tabs.keys()].map(key => h('a', {href: '#' + key, ariaCurrent: key === tab ? 'page' : null}, say(key))));
  update($('#lang'), say('otherLang')).href = `?${new URLSearchParams({token, lang: lang === 'zh' ? 'en' : 'zh'})}${location.hash}`;
  $('main').replaceChildren(...nodesOf([view(Object.fromEntries(new URLSearchParams(query)))]));
  scrollTo(0, 0);
}

update($('#simulated'), say('simulated')).hidden = !simulated;
addEventListener('hashchange', route);
route();
setInterval(() => {
  for (const element of document.querySelectorAll('time.ago')) update(element, agoText(element.dateTime));
}, 1000);
