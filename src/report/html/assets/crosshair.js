// @ts-check
// One crosshair through all the plots, whose legends then show the values under it.
// The page carries no second copy of its data: values are read back from the paths.
'use strict';

/** @typedef {{upper: number[], lower: number[]}} Outline  Fractions of the scale, by column. */
/** @typedef {{output: HTMLOutputElement, resting: string, top: number, unit: string,
 *             line?: Outline, shade?: Outline}} Entry */

const COLUMNS = 900;
const HEIGHT = 10000;

/** @type {(path: Element | null) => Outline | undefined} */
const trace = path => {
  if (!path) return undefined;
  /** @type {Outline} */
  const outline = {upper: [], lower: []};
  let x = 0;
  let y = 0;
  for (const [, verb, a, b] of (path.getAttribute('d') ?? '').matchAll(/([Mhv])(-?\d+) ?(\d*)/g)) {
    if (verb === 'M') [x, y] = [+a, +b];
    if (verb === 'v') y += +a;
    if (verb !== 'h') continue;
    for (let i = Math.min(x, x + +a); i < Math.max(x, x + +a); i++)
      (+a > 0 ? outline.upper : outline.lower)[i] = 1 - y / HEIGHT;
    x += +a;
  }
  return outline;
};

/** @type {(value: number) => string} */
const digits = value => value.toFixed(value === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2);

/** @type {(value: number, unit: string) => string} */
const format = (value, unit) => {
  if (unit === 'watts') return `${digits(value)} W`;
  if (unit === 'fraction') return `${Math.round(100 * value)}%`;
  if (unit === 'celsius') return `${Math.round(value)} °C`;
  if (unit === 'cores') return `${digits(value)} CPUs`;
  let order = 0;
  for (; value >= 999.5 && order < 5; order++) value /= 1024;
  return `${digits(value)} ${['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi'][order]}B${unit === 'rate' ? '/s' : ''}`;
};

/** @type {(entry: Entry, column: number) => string} */
const reading = ({line, shade, top, unit}, column) => {
  const [mean, least, greatest] = [line?.upper, shade?.lower, shade?.upper].map(values =>
    values?.[column] === undefined ? '' : format(values[column] * top, unit));
  if (least === greatest) return mean || least || 'no readings';
  return mean ? `${mean} (${least} to ${greatest})` : `${least} to ${greatest}`;
};

/** @type {(seconds: number, whole: number) => string} */
const elapsed = (seconds, whole) => {
  if (whole < 120) return `${seconds.toFixed(whole < 10 ? 3 : 2)} s`;
  const [h, min, s] = [seconds / 3600, seconds / 60 % 60, seconds % 60].map(Math.floor);
  return h > 0 ? `${h} h ${min} min ${s} s` : `${min} min ${s} s`;
};

/** @type {(figure: HTMLElement) => Entry[]} */
const entriesOf = figure => [...figure.querySelectorAll('output')].map((output, i) => {
  const group = figure.querySelectorAll('g')[i];
  return {
    output,
    resting: output.value,
    top: Number(figure.dataset.top),
    unit: figure.dataset.unit ?? '',
    line: trace(group.querySelector('.line')),
    shade: trace(group.querySelector('.shade')),
  };
});

/** The phase and the steps at this x of the window, and the heat map's row at this point.
 * @type {(timeline: HTMLElement, x: number, y: number) => string[]} */
const namesAt = (timeline, x, y) => {
  const names = [];
  for (const slice of timeline.querySelectorAll('.lane span')) {
    const {left, right} = slice.getBoundingClientRect();
    const kind = slice.classList.contains('p0') ? 'step ' : '';
    if (left <= x && x < right) names.push(kind + slice.getAttribute('title'));
  }
  for (const heat of timeline.querySelectorAll('.heat')) {
    const {top, height} = heat.getBoundingClientRect();
    const rows = (heat.getAttribute('data-rows') ?? '').split('\n').slice(0, -1);
    if (top <= y && y < top + height) names.push(rows[Math.floor((y - top) / height * rows.length)]);
  }
  return names;
};

/** @type {(timeline: HTMLElement) => void} */
const addCrosshair = timeline => {
  const entries = [...timeline.querySelectorAll('figure')].flatMap(entriesOf);
  const [hair, when] = ['hair', 'when'].map(id =>
    timeline.appendChild(Object.assign(document.createElement('div'), {id, hidden: true})));
  const whole = Number(timeline.dataset.seconds);
  const clock = Number(timeline.dataset.clock);
  let column = 0;

  /** @type {(wanted: number, y: number) => void} */
  const show = (wanted, y) => {
    column = Math.min(Math.max(Math.floor(wanted), 0), COLUMNS - 1);
    const {left, width} = timeline.getBoundingClientRect();
    const share = (column + 0.5) / COLUMNS;
    const x = left + share * width;
    const date = new Date(1000 * (clock + share * whole)).toISOString();
    const time = clock < 0 ? [] : [date.slice(whole > 43200 && clock > 86400 ? 0 : 11, 19).replace('T', ' ')];

    // The legends keep their heights, so that the plots stay where they are.
    for (const legend of hair.hidden ? timeline.querySelectorAll('ul') : [])
      legend.style.height = `${legend.offsetHeight}px`;
    for (const entry of entries) entry.output.value = reading(entry, column);
    hair.hidden = when.hidden = false;
    hair.style.left = `${100 * share}%`;
    when.textContent = [elapsed(share * whole, whole), ...time, ...namesAt(timeline, x, y)].join('  ·  ');
    when.style.left = `${Math.max(share < 0.5 ? x + 12 : x - 12 - when.offsetWidth, 0)}px`;
    when.style.top = `${y + 16}px`;
  };
  const hide = () => {
    for (const entry of entries) entry.output.value = entry.resting;
    for (const legend of timeline.querySelectorAll('ul')) legend.style.height = '';
    hair.hidden = when.hidden = true;
  };

  timeline.addEventListener('pointermove', event => {
    const {left, width} = timeline.getBoundingClientRect();
    show((event.clientX - left) / width * COLUMNS, event.clientY);
  });
  timeline.addEventListener('keydown', event => {
    const step = event.key === 'ArrowRight' ? 1 : event.key === 'ArrowLeft' ? -1 : 0;
    if (step) show(column + step * (event.shiftKey ? 30 : 1), Math.max(timeline.getBoundingClientRect().top, 0));
  });
  timeline.addEventListener('pointerleave', hide);
  timeline.addEventListener('blur', hide);
  addEventListener('beforeprint', hide);
};

const section = document.getElementById('timeline');
if (section) addCrosshair(section);
