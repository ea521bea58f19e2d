const byId = (id) => document.getElementById(id);

// The only way that results reach the page. A string among the children becomes a text node, never markup.
function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  for (const child of children.flat()) made.append(child);
  return made;
}

// A model's name wraps best after its vendor.
const breakable = (name) => name.split(/(?<=[:/])/).flatMap((part) => [part, element("wbr")]);
