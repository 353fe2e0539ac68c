// The page: sends the chosen picture to /predict once for each panel, and shows the answers.

import { readGlb } from "./glb.js";
import { Viewer } from "./viewer.js";

const element = (id) => document.getElementById(id);
const server = await (await fetch("health")).json();

let picture = null;
let viewer = null;
let running = new AbortController();

function say(text, isError = false) {
  element("status").textContent = text;
  element("status").classList.toggle("error", isError);
}

/** The result in one format, as a Blob. A refusal is thrown with the server's own words. */
async function predict(format, signal) {
  const query = new URLSearchParams({ format, shape: element("shape").value });
  const height = element("height").value.trim().replace(",", ".");
  if (height) query.set(element("known").value, height);
  const headers = server.needs_token ? { Authorization: `Bearer ${element("token").value.trim()}` } : {};
  const response = await fetch(`predict?${query}`, { method: "POST", body: picture, headers, signal });
  if (response.ok) return response.blob();
  const refusal = await response.json().catch(() => ({ detail: `the server answered ${response.status}` }));
  throw new Error(refusal.detail);
}

function showImage(image, blob, url) {
  image.src = url;
}

async function showRoom(canvas, blob) {
  viewer ??= new Viewer(canvas);
  viewer.show(await readGlb(await blob.arrayBuffer()));
}

/** Fill one panel with a format, or with the reason why there is none. */
async function fill(panel, format, show, signal) {
  const [link, view, note] = ["a", "img, canvas", "p"].map((selector) => panel.querySelector(selector));
  link.hidden = view.hidden = true;
  note.textContent = "Working…";
  try {
    const blob = await predict(format, signal);
    URL.revokeObjectURL(link.href);
    link.href = URL.createObjectURL(blob);
    await show(view, blob, link.href);
    signal.throwIfAborted();
    link.hidden = view.hidden = false;
    note.textContent = "";
  } catch (error) {
    if (!signal.aborted) note.textContent = error.message;
  }
}

function describe({ metric, layout, options }) {
  const hasHeight = options.camera_height || options.ceiling_height;
  if (!metric && hasHeight) return "No floor was found to scale by, so these distances are relative.";
  if (!metric) return "These distances are relative. Give a height to get metres, the plan and the room.";
  if (!layout) return "Depth is in metres.";
  const walls = layout.corners.length;
  return `Floor ${layout.area.toFixed(1)} m², ceiling ${layout.height.toFixed(2)} m, ${walls} walls.`;
}

async function measure() {
  if (!picture) return say("Choose a panorama first.", true);
  running.abort();
  running = new AbortController();
  const { signal } = running;
  element("results").hidden = true;
  say("Measuring…");
  try {
    const record = JSON.parse(await (await predict("json", signal)).text());
    say(describe(record));
    element("results").hidden = false;
    element("plan").hidden = !server.has_layout;
    fill(element("depth"), "preview", showImage, signal);
    if (server.has_layout) fill(element("plan"), "svg", showImage, signal);
    fill(element("room"), record.layout ? "glb" : "mesh", showRoom, signal);
  } catch (error) {
    if (!signal.aborted) say(error.message, true);
  }
}

function choose(file) {
  if (!file) return;
  picture = file;
  element("file-name").textContent = file.name;
  measure();
}

element("model").textContent = `${server.model} on ${server.device}`;
element("token-field").hidden = !server.needs_token;
element("file").addEventListener("change", (event) => choose(event.target.files[0]));
element("form").addEventListener("submit", (event) => {
  event.preventDefault();
  measure();
});
for (const id of ["known", "shape"]) {
  element(id).addEventListener("change", () => picture && measure());
}
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
document.addEventListener("dragleave", () => document.body.classList.remove("dragging"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  choose(event.dataTransfer.files[0]);
});
