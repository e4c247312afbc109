// How a place on the trends' axis is written, read and ticked. Times are microseconds since 1970, in UTC if zoned.

const SECOND = 1e6, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const ROUND_TIMES = [
  ...[1, 2, 5, 10, 15, 30].flatMap(n => [n * SECOND, n * MINUTE]), ...[1, 2, 3, 6, 12].map(n => n * HOUR),
  ...[1, 2, 4, 7, 14].map(n => n * DAY),
].sort((a, b) => a - b);
const two = n => String(n).padStart(2, "0");

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find(n => n * power >= least);
}

function multiples(step, from, to) {
  const first = Math.ceil(from / step);
  return Array.from({length: Math.max(0, Math.floor(to / step) - first + 1)}, (_, n) => (first + n) * step);
}

const timeStep = least => (least > SECOND && ROUND_TIMES.find(step => step >= least)) || roundStep(least);

// Hours run on past 24.
function clockText(x) {
  const fraction = x % SECOND ? "." + String(x % SECOND).padStart(6, "0").replace(/0+$/, "") : "";
  return `${two(Math.floor(x / HOUR))}:${two(Math.floor(x / MINUTE) % 60)}:${two(Math.floor(x / SECOND) % 60)}${fraction}`;
}

const clockValue = (hours, minutes, seconds = 0) => hours * HOUR + minutes * MINUTE + Math.round(seconds * SECOND);

// Each notation has `write`, `read` (NaN if illegible), `inStudy`, and `ticks`, which gives pairs of place and text.
const NOTATIONS = {
  number: ({unit}) => ({
    write: x => String(x / unit),
    read: text => Math.round(Number(text || NaN) * unit),
    inStudy: x => String(x / unit),
    ticks: (from, to, most) => multiples(roundStep(Math.max(1, (to - from) / most / 1.4) / unit), from / unit, to / unit)
      .map(n => [n * unit, String(+n.toPrecision(12))]),
  }),

  clock: () => ({
    write: clockText,
    read(text) {
      const parts = text.match(/^(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$/);
      return parts ? clockValue(...parts.slice(1)) : NaN;
    },
    inStudy: x => `"${clockText(x)}"`,
    ticks: (from, to, most) => multiples(timeStep((to - from) / most), Math.max(0, from), to)
      .map(x => [x, clockText(Math.round(x))]),
  }),

  // `offsets` are pairs of a time and the minutes by which the clock is ahead of UTC from then on.
  date({offsets}) {
    const ahead = x => offsets ? (offsets.findLast(([since]) => since <= x) ?? offsets[0])[1] : 0;
    const onWall = x => x + ahead(x) * MINUTE;
    const day = wall => new Date(Math.floor(wall / DAY) * DAY / 1000).toISOString().slice(0, 10);
    const clock = wall => clockText(wall - Math.floor(wall / DAY) * DAY).replace(/:00$/, "");
    const zone = minutes => `${minutes < 0 ? "-" : "+"}${clockText(Math.abs(minutes) * MINUTE).slice(0, 5)}`;
    const write = x => `${day(onWall(x))} ${clock(onWall(x))}${offsets ? zone(ahead(x)) : ""}`;

    // The hour that repeats in autumn has two passes: a period starts in the first, and ends in the second.
    function fromWall(wall, isEnd) {
      const near = [-DAY, DAY].map(shift => wall - ahead(wall + shift) * MINUTE);
      const passes = near.filter(x => onWall(x) === wall);
      return (isEnd ? Math.max : Math.min)(...(passes.length ? passes : near));
    }

    function read(text, isEnd) {
      const parts = text.match(/^(\d{4}-\d\d-\d\d)(?:[ T](2[0-3]|[01]?\d):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([-+])(\d\d):(\d\d))?)?$/);
      const midnight = parts ? Date.parse(parts[1]) * 1000 : NaN;
      if (isNaN(midnight) || day(midnight) !== parts[1] || (parts[5] && !offsets)) return NaN;
      if (!parts[2]) return isEnd ? fromWall(midnight + DAY - 1, true) : fromWall(midnight);
      const wall = midnight + clockValue(...parts.slice(2, 5));
      return parts[5] ? wall - (parts[5] + "1") * clockValue(parts[6], parts[7]) : fromWall(wall, isEnd);
    }

    function ticks(from, to, most) {
      const least = (to - from) / most, [first, last] = [from, to].map(onWall);
      if (least <= 14 * DAY) {
        const text = wall => wall % DAY ? clock(Math.round(wall)) : day(wall);
        return multiples(timeStep(least), first, last).map(wall => [fromWall(wall), text(wall)]);
      }
      const month = wall => 12 * day(wall).slice(0, 4) + (day(wall).slice(5, 7) - 1);
      const step = [1, 2, 3, 6].find(n => n * 30.5 * DAY >= least) ?? 12 * Math.ceil(roundStep(least / 365 / DAY));
      return multiples(step, month(first) + 1, month(last))
        .map(n => Date.UTC(Math.floor(n / 12), n % 12) * 1000).map(wall => [fromWall(wall), day(wall).slice(0, 7)]);
    }

    return {write, read, inStudy: x => `"${write(x)}"`, ticks};
  },
};
