"use strict";
// Users' text only ever enters the page through textContent.
const make = (tag, text, parent) => {
  const node = document.createElement(tag);
  if (text != null) node.textContent = text;
  return parent ? parent.appendChild(node) : node;
};

function crop([source, box, truth, predicted]) {
  const shape = (tag, attributes, parent) => {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const name in attributes) node.setAttribute(name, attributes[name]);
    return parent.appendChild(node);
  };
  const [x, y, width, height] = box.split(" ");
  const holder = Object.assign(make("div"), { className: "crop" });
  const clip = shape("svg", { x, y, width, height, viewBox: box }, shape("svg", { viewBox: box }, holder));
  shape("image", { href: source, x, y, width, height, preserveAspectRatio: "none" }, clip);
  shape("path", { class: "truth", d: truth }, clip);
  shape("path", { class: "predicted", d: predicted }, clip);
  return holder;
}

const pictures = new Map([...document.querySelectorAll("script.pictures")].flatMap(one => Object.entries(JSON.parse(one.textContent))));

document.addEventListener("click", ({ target }) => {
  const picture = target.closest(".crop"), open = document.querySelector("dialog");
  if (open) return open.remove();
  const name = target.closest("[data-picture]")?.dataset.picture;
  if (!picture && !pictures.has(name)) return;
  const dialog = make("dialog", null, document.body);
  if (picture) dialog.append(picture.cloneNode(true));
  else {
    Object.assign(make("img", null, Object.assign(make("div", null, dialog), { className: "crop" })), { src: pictures.get(name), alt: name });
    make("p", name, dialog);
  }
  dialog.onclose = () => dialog.remove();
  dialog.showModal();
});

const toggles = document.querySelectorAll(".outlines");
for (const toggle of toggles) toggle.onchange = () => {
  document.body.classList.toggle("plain", !toggle.checked);
  for (const other of toggles) other.checked = toggle.checked;
};

function listing(section) {
  const { columns, rows, pictured } = JSON.parse(section.querySelector("#rows").textContent);
  const PAGE = 15, OURS = ["outcome", "detail", "change", "candidate_outcome"];
  const TITLES = { label: "True class", predicted_label: "Predicted", iou: "IoU", detail: "Kind of miss", size: "Area (px)", findings: "Finding", dropped_confidence: "Score under threshold" };
  if (columns.includes("candidate_outcome")) Object.assign(TITLES, { outcome: "Old", candidate_outcome: "New", confidence: "Old score", candidate_confidence: "New score" });
  const title = name => TITLES[name] ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
  const show = (value, name) => OURS.includes(name) ? value?.replaceAll("_", " ") : value;
  const cell = (row, name) => row[columns.indexOf(name) + 1];
  const numeric = columns.map(name => rows.some(row => typeof cell(row, name) === "number"));
  const search = section.querySelector("input[type=search]"), body = section.querySelector("tbody");
  const [back, forward] = section.querySelectorAll(".pager button");
  let page = 0;

  const filters = ["change", "outcome", "label", "findings"].filter(name => columns.includes(name)).map(name => {
    const select = make("select", null, search.parentNode);
    const held = row => name === "findings" ? cell(row, name)?.split(" ") ?? [] : [cell(row, name)];
    const values = [...new Set(rows.flatMap(held))].filter(value => value != null).sort(new Intl.Collator("en", { numeric: true }).compare);
    select.ariaLabel = title(name);
    for (const text of [`${title(name)}: all`, ...values.map(value => show(value, name))]) make("option", text, select);
    return row => !select.selectedIndex || held(row).includes(values[select.selectedIndex - 1]);
  });

  function draw() {
    const wanted = search.value.trim().toLowerCase();
    const matches = row => columns.some((name, at) => `${show(row[at + 1], name) ?? ""}`.toLowerCase().includes(wanted));
    const chosen = rows.filter(row => filters.every(keeps => keeps(row)) && (!wanted || matches(row)));
    const first = page * PAGE, last = Math.min(first + PAGE, chosen.length);
    body.replaceChildren();
    for (const [picture, ...values] of chosen.slice(first, last)) {
      const line = make("tr", null, body);
      if (pictured) make("td", null, line).append(picture ? crop(picture) : "");
      values.forEach((value, at) => { make("td", show(value, columns[at]), line).className = numeric[at] ? "n" : ""; });
    }
    section.querySelector("output").textContent = chosen.length ? `${first + 1}–${last} of ${chosen.length}` : "No rows match";
    back.disabled = !page;
    forward.disabled = last >= chosen.length;
  }

  const head = make("tr", null, section.querySelector("thead"));
  if (pictured) make("th", null, head);
  columns.forEach((name, at) => {
    const heading = Object.assign(make("th", null, head), { className: numeric[at] ? "n" : "" });
    make("button", title(name), heading).onclick = () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of head.children) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      rows.sort(({ [at + 1]: a }, { [at + 1]: b }) => (a == null) - (b == null) || sign * ((a > b) - (a < b)));
      page = 0;
      draw();
    };
  });
  search.parentNode.oninput = () => { page = 0; draw(); };
  for (const button of [back, forward]) button.onclick = () => { page += Number(button.dataset.step); draw(); };
  draw();
}

document.querySelectorAll("#defects").forEach(listing);
