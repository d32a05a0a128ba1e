// Talking to the daemon.

const token = new URLSearchParams(location.search).get('token');
const pathOf = (...parts) => parts.map(encodeURIComponent).join('/');

async function request(path, {params, headers, ...options} = {}) {
  const response = await fetch(`/api/v1/${path}?${new URLSearchParams({...params, lang})}`, {
    ...options, headers: {...headers, Authorization: 'Bearer ' + token},
  }).catch(() => { throw new Error(say('offline')); });
  if (!response.ok && response.status !== 304) throw new Error(await response.text());
  return response;
}

const post = async (path, body = {}) => (await request(path, {method: 'POST', body: JSON.stringify(body)})).json();

const troubles = new Map();
function setTrouble(path, text) {
  if (text) troubles.set(path, text); else troubles.delete(path);
  update($('#trouble'), [...troubles.values()][0]).hidden = troubles.size === 0;
}

// leaving is aborted when the view changes.
let leaving = new AbortController();
const hungAfter = 4000;

// watch hands show what is at path, and again whenever that has changed, until the view is left.
// It returns a function that asks again at once, with other parameters.
function watch(path, params, seconds, show) {
  const {signal} = leaving;
  let wake;
  (async () => {
    for (let tag = ''; !signal.aborted;) {
      const asked = params;
      if (!tag || !document.hidden) tag = await look(tag);
      if (asked === params) await new Promise(done => setTimeout(wake = done, seconds * 1000));
    }
  })();
  async function look(tag) {
    const hung = setTimeout(() => signal.aborted || setTrouble(path, say('offline')), hungAfter);
    try {
      const response = await request(path, {params, signal, headers: {'If-None-Match': tag}});
      if (response.ok) show(await response.json());
      setTrouble(path);
      return response.headers.get('ETag');
    } catch (error) {
      if (!signal.aborted) setTrouble(path, error.message);
      return tag;
    } finally {
      clearTimeout(hung);
    }
  }
  return changed => { params = changed; wake?.(); };
}
