// The user's choices as the part of the address after the #, and back.

export const USUAL = "*"; // stands for the signals that suit the runs
const DEFAULTS = {
  tab: "charts",
  axis: "steps",
  smoothing: 8,
  grouped: true,
  filter: "",
  signals: [USUAL],
  hidden: [], // runs are left out by name, so that a new one appears by itself
  span: [],
  field: "",
  same: false,
  episode: "",
  step: 1,
};
const ALLOWED = {
  tab: (value) => ["charts", "parameters", "videos", "episode"].includes(value),
  axis: (value) => ["steps", "time", "episodes", "updates"].includes(value),
  smoothing: (value) => value >= 0 && value <= 30,
  signals: (value) => value.every((name) => typeof name === "string"),
  span: (value) => value.length === 2 && value.every(Number.isFinite) && value[0] < value[1],
  step: (value) => Number.isInteger(value) && value >= 1,
};

/** All choices. One that the address lacks, or has wrong, gets its default. */
export function choicesIn(hash) {
  const choices = { ...DEFAULTS };
  for (const [name, text] of new URLSearchParams(hash.slice(1))) {
    if (!Object.hasOwn(DEFAULTS, name)) continue;
    try {
      const value = typeof DEFAULTS[name] === "string" ? text : JSON.parse(text);
      const fits = value.constructor === DEFAULTS[name].constructor && (ALLOWED[name]?.(value) ?? true);
      if (fits) choices[name] = value;
    } catch {
      // An address that was cut short keeps the default.
    }
  }
  return choices;
}

export function hashOf(choices) {
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const own = Object.entries(choices).filter(([name, value]) => text(value) !== text(DEFAULTS[name]));
  return `#${new URLSearchParams(own.map(([name, value]) => [name, text(value)]))}`;
}
