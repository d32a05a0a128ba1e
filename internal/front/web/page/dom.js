// Making and updating elements. Names and logs are hostile: all that is shown goes through h(), which makes text nodes and never parses.

const $ = selector => document.querySelector(selector);
const svgTags = ['svg', 'path'];
const handlers = ['onclick', 'onchange', 'onpointerenter', 'onpointermove'];

// h('a.card.wide', {href}, ...children) makes an element. Children that are false or missing are left out.
// Of the options, key names it among its siblings, vars are CSS variables, attrs are attributes, and the rest are properties.
function h(name, ...children) {
  const [tag, ...classes] = name.split('.');
  const element = svgTags.includes(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag || 'div');
  if (classes.length > 0) element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    const {vars = {}, attrs = {}, ...properties} = children.shift();
    Object.assign(element, properties);
    for (const [name, value] of Object.entries(attrs)) element.setAttribute(name, value);
    for (const [name, value] of Object.entries(vars)) element.style.setProperty('--' + name, value);
  }
  element.append(...nodesOf(children));
  return element;
}

const nodesOf = children =>
  children.flat(Infinity).filter(child => child || child === 0).map(child => child instanceof Node ? child : new Text(child));

// update gives an element these children, and changes only what differs. So clicks, focus and selections outlast it.
// The nodes that are passed may be used only as a pattern, so a handler must find elements through its event.
function update(element, ...children) {
  const focused = document.activeElement;
  updateChildren(element, nodesOf(children));
  if (focused !== document.activeElement && focused.isConnected) focused.focus({preventScroll: true}); // it was moved
  return element;
}

function updateChildren(parent, wanted) {
  const identity = node => `${node.nodeName} ${node.key ?? ''}`, spare = new Map();
  for (const node of parent.childNodes) {
    if (!spare.has(identity(node))) spare.set(identity(node), []);
    spare.get(identity(node)).push(node);
  }
  const nodes = wanted.map(pattern => {
    const node = spare.get(identity(pattern))?.shift();
    return node ? updateNode(node, pattern) : pattern;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling; else parent.insertBefore(node, next);
  }
}

function updateNode(node, pattern) {
  if (node instanceof Text) {
    if (node.data !== pattern.data) node.data = pattern.data;
    return node;
  }
  for (const name of node.getAttributeNames()) if (!pattern.hasAttribute(name)) node.removeAttribute(name);
  for (const {name, value} of pattern.attributes) {
    if (node.getAttribute(name) === value) continue;
    if (name === 'style') node.style.cssText = value; else node.setAttribute(name, value); // the content policy forbids setting that attribute
  }
  for (const name of handlers) node[name] = pattern[name];
  updateChildren(node, [...pattern.childNodes]);
  return node;
}
