#!/usr/bin/env node
import { prepareNode } from "../guest/support/start-up.js";

prepareNode();
await (await import("./program.js")).runProgram();
