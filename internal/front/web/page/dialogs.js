// Asking before anything is stopped or spent.

// ask opens a dialog on its first step. A step has a body and, unless it is the last, a button's word and a function proceed.
// That gets the form's fields, and returns the next step, or nothing to close the dialog.
function ask(title, firstStep) {
  const form = h('form'), dialog = h('dialog', {onclose: () => dialog.remove()}, h('h2', title), form);
  function show(step, {busy, error} = {}) {
    update(form,
      h('.step', step.body),
      busy && h('p.faint', {key: 'busy', role: 'status'}, say('working')),
      error && h('p.bad', {key: 'error', role: 'alert'}, withCommands(error.message)),
      h('.spread', {key: 'buttons'},
        h('button', {key: 'close', type: 'button', onclick: () => dialog.close()}, say(step.proceed && !busy ? 'cancel' : 'close')),
        step.word && h(step.danger ? 'button.danger' : 'button.primary', {key: step.word, type: 'submit', disabled: Boolean(busy)}, say(step.word))));
    form.onsubmit = event => {
      event.preventDefault();
      if (!busy && step.word) proceed(step);
    };
  }
  async function proceed(step) {
    const fields = Object.fromEntries(new FormData(form));
    show(step, {busy: true});
    try {
      const next = await step.proceed(fields);
      if (next) show(next); else dialog.close();
    } catch (error) {
      show(step, {error});
    }
  }
  show(firstStep);
  $('main').append(dialog);
  dialog.showModal();
  if (!firstStep.word) proceed(firstStep);
}

// askToEnd posts to path after a yes.
function askToEnd(question, meaning, word, path) {
  ask(question, {body: h('p', say(meaning)), word, danger: true, proceed: async () => void await post(path)});
}

// askToSpend shows an action's price, and has it done after a yes. With fields, it first asks for those.
function askToSpend(title, action, fields) {
  const quote = async typed => {
    const {text, key} = await post('quotes', {...action, ...typed});
    return {body: h('p.quote', text), word: 'confirm', proceed: () => confirm(key)};
  };
  const confirm = async key => {
    const {text, id, is_sweep} = await post(pathOf('quotes', key, 'confirm'));
    if (id && action.verb !== 'extend' && action.verb !== 'up') return void (location.hash = link(is_sweep ? 'sweep' : 'run', {id}));
    return {body: h('p', text)};
  };
  ask(title, {body: fields, word: fields && 'showPrice', proceed: quote});
}

const field = (word, input) => h('label', say(word), input);

function askToExtend(name, id, {can_extend_time, can_extend_budget}) {
  askToSpend(say('extendAsk', {name}), {verb: 'extend', name: id}, [
    can_extend_time && field('moreTime', h('input', {name: 'time', placeholder: '2h', autocomplete: 'off'})),
    can_extend_budget && field('moreBudget', h('input', {name: 'budget', placeholder: '10', inputMode: 'decimal', autocomplete: 'off'})),
  ]);
}

const askToRetry = (name, id) => askToSpend(say('retryAsk', {name}), {verb: 'retry', name: id});

function askToStart(jobs) {
  if (jobs.length === 0) return ask(say('start'), {proceed: () => ({body: h('p', withCommands(say('noJobs')))})});
  askToSpend(say('start'), {verb: 'run'}, field('savedJob', h('select', {name: 'name'}, jobs.map(name => h('option', {value: name}, name)))));
}
