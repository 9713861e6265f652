// Reading a row. Each reader takes trimmed text, and throws what the text should have been.
const DAY = 86400000000n;
const INTEGER = /^[-+]?\d+$/;
// The spaces that Python trims, which are not quite those of String.prototype.trim.
const SPACE = /[\t-\r\x1c-\x20\x85\p{Z}]/u;

function trimmed(text) {
  let [start, end] = [0, text.length];
  while (start < end && SPACE.test(text[start])) start++;
  while (start < end && SPACE.test(text[end - 1])) end--;
  return text.slice(start, end);
}

function numberOf(text) {
  const word = text.toLowerCase();
  if (word === "true" || word === "false") return Number(word === "true");
  if (/^[-+]?inf(inity)?$/.test(word)) return word[0] === "-" ? -Infinity : Infinity;
  return /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/.test(word) ? Number(word) : NaN;
}

// Microseconds since 1970, in UTC where there is a zone.
function momentOf(text) {
  const parts = /^([^ T]*)(?:[ T]([\d:.]+) ?(?:Z|([-+])(\d\d):?(\d\d)?)?)?$/.exec(text) ?? [];
  const [, day = "", time = "0:00", sign = "+", hours = "0", minutes = "0"] = parts;
  const zone = Number(`${sign}1`) * (hours * 60 + Number(minutes)) * 60e6;
  return BigInt(daysOf(day)) * DAY + BigInt(microsecondsOf(time) - zone);
}

function codeOfNumber(text, { numbers }) {
  return (INTEGER.test(text) ? numbers.get(String(BigInt(text))) : undefined) ?? numbers.get(numberOf(text));
}

// Some models have a category for all that is unseen.
function codeOfText(cell, text, column) {
  const { texts, unseen = NaN, missing = [] } = column;
  if (texts.has(cell)) return texts.get(cell);
  if (text === "" || text === "?") return NaN;
  const code = texts.get(text) ?? (typeof cell === "string" ? undefined : codeOfNumber(text, column));
  return code ?? (missing.includes(text.toLowerCase()) ? NaN : unseen);
}

const READERS = {
  number(text, { offset }) {
    const number = numberOf(text);
    if (Number.isNaN(number)) throw new RangeError("a number such as 1250.5");
    if (!offset) return number;
    return INTEGER.test(text) ? Number(BigInt(text) - BigInt(offset)) : number - Number(offset);
  },
  code: (text, column) => codeOfNumber(text, column) ?? (Number.isNaN(numberOf(text)) ? NaN : column.unseen ?? NaN),
  date(text) {
    const moment = momentOf(text);
    return Number(moment / DAY) - Number(moment % DAY < 0n);
  },
  datetime: (text) => Number(momentOf(text)),
  time: (text, { legacy }) =>
    legacy || !/:.*[-+Z]/.test(text) ? microsecondsOf(text) : Number(momentOf(`1970-01-02T${text}`) % DAY),
};

function encodeCell(column, cell) {
  if (cell === null || cell === undefined || Number.isNaN(cell.valueOf())) return NaN;
  const given = column.absent && trimmed(String(cell));
  if (column.absent?.some((absent) => absent === given || absent === numberOf(given))) return NaN;
  if (typeof cell === "number" && column.kind === "number" && !column.offset) return cell;
  const isLarge = Number.isInteger(cell) && !Number.isSafeInteger(cell);
  const text = cell instanceof Date ? cell.toISOString() : trimmed(String(isLarge ? BigInt(cell) : cell));
  if (column.kind === "text") return codeOfText(cell, text, column);
  if (ABSENT.has(text.toLowerCase())) return NaN;
  try {
    return READERS[column.kind](text, column);
  } catch (error) {
    throw new RangeError(`Column ${JSON.stringify(column.name)} needs ${error.message}, not ${JSON.stringify(text)}.`);
  }
}

function encodeRow(row) {
  const isArray = Array.isArray(row) || ArrayBuffer.isView(row);
  if (isArray && row.length !== COLUMNS.length) {
    throw new RangeError(`An array needs all ${COLUMNS.length} columns, but this one has ${row.length}.`);
  }
  const values = [];
  for (const column of TESTED) {
    if (!isArray && !Object.hasOwn(row, column.name)) {
      throw new RangeError(`The row has no column ${JSON.stringify(column.name)}. Give null for a missing value.`);
    }
    values[column.index] = encodeCell(column, row[isArray ? column.position : column.name]);
  }
  return values;
}

for (const column of TESTED) Object.assign(column, { texts: new Map(column.texts), numbers: new Map(column.numbers) });
for (const layer of MODEL.layers) layer.trees &&= layer.trees.map(withOffsets);

/** The label, or the number. */
export function predict(row) {
  const { answer } = evaluate(MODEL, encodeRow(row));
  return CLASSES.length ? CLASSES[answer] : answer;
}

/** The probability of each class, in the order of CLASSES. */
export function predictProba(row) {
  if (!CLASSES.length) throw new TypeError("A regression model has no class probabilities. Use predict.");
  return evaluate(MODEL, encodeRow(row)).scores;
}
