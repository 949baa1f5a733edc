/** `agent 1` names that call in every item of a fan-out, such as `agent 1, item 3`. */
export const labelOfAllItems = (label: string): string => label.replace(/(, item \d+( stage \d+)?)+$/, "");
