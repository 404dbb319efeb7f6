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

function taxonName({ name, n_italic }) {
  const latin = element("span", { className: "latin" }, name.slice(0, n_italic));
  return [latin, ...breakable(name.slice(n_italic))];
}

function small(text, className = "") {
  return text && element("small", { className }, breakable(text));
}

/** Brings a part into view, and takes the keyboard along. */
function goTo(part) {
  part.tabIndex = -1;
  part.focus({ preventScroll: true });
  part.scrollIntoView();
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
