// Globals of a scheduler script. Each function is sent into QuickJS as its own text, and can use nothing outside itself.

/** Makes time and chance repeatable, so that a replay takes the same path. `seed` is 32 hex digits or more. */
export function installRepeatables(global: Record<string, unknown>, seed: string): void {
  const readClock = global.__now as (nothing: string) => string;
  const now = (): number => Number(readClock(""));
  const RealDate = Date;
  const RecordedDate = new Proxy(RealDate, {
    apply: () => new RealDate(now()).toString(),
    construct: (target, args, made) => Reflect.construct(target, args.length > 0 ? args : [now()], made),
  });
  RealDate.now = now;
  RealDate.prototype.constructor = RecordedDate;
  Object.assign(global, { Date: RecordedDate, performance: { now } });
  delete global.__now;

  // The sfc32 generator.
  let [a = 0, b = 0, c = 0, count = 0] = [0, 8, 16, 24].map((at) => Number.parseInt(seed.slice(at, at + 8), 16));
  const next = (): number => {
    const sum = (a + b + count) | 0;
    count = (count + 1) | 0;
    [a, b, c] = [b ^ (b >>> 9), (c + (c << 3)) | 0, (((c << 21) | (c >>> 11)) + sum) | 0];
    return sum >>> 0;
  };
  Math.random = (): number => ((next() >>> 11) * 2 ** 32 + next()) / 2 ** 53;
}

interface Schema {
  toJSONSchema(): object;
  toJSON(): object;
  parse(value: unknown, path?: string): unknown;
}

/** `scheduler.z`. A schema passes for its JSON Schema wherever it is turned into JSON. */
export function installSchemas(global: Record<string, unknown>): void {
  const refuse = (path: string, what: string): never => {
    throw new TypeError(`${path || "the value"} ${what}`);
  };
  const make = (json: object, check: (value: unknown, path: string) => unknown): Schema => ({
    toJSONSchema: () => json,
    toJSON: () => json,
    parse(value, path = "") {
      check(value, path);
      return value;
    },
  });
  const simple = (type: string) => (): Schema =>
    make(
      { type },
      (value, path) => (typeof value === type && !Number.isNaN(value)) || refuse(path, `must be a ${type}`),
    );
  const jsonOf = (schema: Schema): object =>
    schema?.toJSONSchema?.() ?? refuse("each part", "must be a scheduler.z schema");

  const oneOf = (words: string[]): Schema =>
    make(
      { type: "string", enum: [...words] },
      (value, path) => words.includes(value as string) || refuse(path, `must be one of ${words.join(", ")}`),
    );
  const array = (item: Schema): Schema =>
    make({ type: "array", items: jsonOf(item) }, (value, path) =>
      Array.isArray(value)
        ? value.map((one, index) => item.parse(one, `${path}/${index}`))
        : refuse(path, "must be an array"),
    );
  const object = (shape: Record<string, Schema>): Schema => {
    const required = Object.keys(shape);
    const properties = Object.fromEntries(Object.entries(shape).map(([key, schema]) => [key, jsonOf(schema)]));
    return make({ type: "object", properties, required, additionalProperties: false }, (value, path) => {
      if (typeof value !== "object" || !value || Array.isArray(value)) return refuse(path, "must be an object");
      for (const key of Object.keys(value)) if (!required.includes(key)) refuse(`${path}/${key}`, "is not allowed");
      return required.map((key) => shape[key]?.parse(Reflect.get(value, key), `${path}/${key}`));
    });
  };
  const z = {
    string: simple("string"),
    number: simple("number"),
    boolean: simple("boolean"),
    enum: oneOf,
    array,
    object,
  };
  Object.assign(global.scheduler as object, { z });
}
