// Reading the form and unpacking the model, for the evaluator that the JavaScript export also uses.
const OTHER_MARK = { ".": ",", ",": "." };

// What was typed, as the number that the model works on. Throws what the text should have been.
function encode(column, typed) {
  const text = typed.normalize("NFKC").trim();
  if (text === "") return NaN;
  if (column.kind === "date") return daysOf(text);
  if (column.kind === "time") return microsecondsOf(text);
  if (column.kind === "datetime") {
    const [, day, time = "0:00"] = /^([^ T]*)(?:[ T]+(.*))?$/.exec(text);
    return Number(BigInt(daysOf(day)) * 86400000000n + BigInt(microsecondsOf(time)));
  }
  // Only a number that is impossible under the column's own decimal mark is read with the other.
  const number = plainNumber(text, column.decimal) ?? (/[.,]/.test(text) ? plainNumber(text, OTHER_MARK[column.decimal]) : null);
  if (number === null) throw new RangeError(`a number such as 1250${column.decimal}5`);
  if (text.includes("%") && !column.legacy) {
    const [digits, exponent = 0] = number.toLowerCase().split("e");
    return Number(`${digits}e${exponent - 2}`);
  }
  if (column.offset === "0") return Number(number);
  if (!/^[-+]?\d+$/.test(number)) throw new RangeError("a whole number");
  return Number(BigInt(number) - BigInt(column.offset));
}

// The digits of a number as people write it, or null. The patterns are those by which files are read.
function plainNumber(typed, mark) {
  const text = typed.replace(new RegExp(model.symbol_pattern), "").replaceAll("−", "-").trim()
    .replace(/^\(\s*(.*?)\s*\)$/, "-$1").replace(/^(.*[.,]..)-$/, "-$1");
  if (!new RegExp(`^(?:${model.number_patterns[mark]})$`).test(text)) return null;
  const plain = text.replace(new RegExp(`[${OTHER_MARK[mark]} '’]`, "g"), "").replace(mark, ".");
  return plain === "" || Number.isNaN(Number(plain)) ? null : plain;
}

async function inflated(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

// Waits only if the trees were compressed.
async function unpack(model) {
  const trees = model.layers.at(-1).trees ?? [];
  for (const [number, given] of trees.entries()) {
    trees[number] = withOffsets(typeof given === "string" ? await inflated(given) : given);
  }
}
