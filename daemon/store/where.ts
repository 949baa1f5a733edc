/**
 * A condition made of those clauses whose parameter is given, each under that parameter's name. One that tested for
 * NULL instead would keep SQLite from using an index.
 */
export function where<Filter extends object>(filter: Filter, clauses: Partial<Record<keyof Filter, string>>): string {
  const given = Object.entries(clauses).filter(([name]) => Reflect.get(filter, name) !== undefined);
  return given.map(([, clause]) => clause).join(" AND ") || "1";
}
