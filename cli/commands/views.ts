import { Option } from "commander";

export function watchOption(): Option {
  return new Option("--watch", "show it in a dashboard; closing that leaves it going").conflicts("json");
}
