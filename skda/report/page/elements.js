// Builds parts of the page. Text only ever becomes text nodes, so no name can act as markup.

function byId(id) {
  return document.getElementById(id);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

/** Lets a line break after the marks that join the words of a name. */
function breakable(text) {
  return text.split(/(?<=[_;|/])/).flatMap((word) => [word, document.createElement("wbr")]);
}

function small(text) {
  return text && element("small", {}, breakable(text));
}

function simpleTable(headings, rows) {
  const cells = (tag, contents) =>
    element(
      "tr",
      {},
      contents.map((content) => element(tag, {}, content)),
    );
  const body = element(
    "tbody",
    {},
    rows.map((row) => cells("td", row)),
  );
  return element("table", {}, element("thead", {}, cells("th", headings)), body);
}
