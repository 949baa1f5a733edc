#!/usr/bin/env node
import { prepareNode } from "../guest/support/index.js";

prepareNode();
await (await import("./program.js")).runProgram();
