import { readFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import quickjsNg from "@jitl/quickjs-ng-wasmfile-release-sync";
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSContext,
  type QuickJSHandle,
  type QuickJSSyncVariant,
} from "quickjs-emscripten-core";
import { bundlePath } from "../support/bundle.js";
import { messageOf } from "../support/errors.js";
import { MB } from "../support/text.js";

export interface IsolateLimits {
  memoryBytes: number;
  /** Processor time that a script may use without waiting for anything. */
  sliceMs: number;
}

/** What a script threw, or the limit that it hit. */
export class ScriptError extends Error {
  constructor(
    override readonly name: string,
    message: string,
    /** QuickJS's own stack text. */
    readonly frames: string = "",
  ) {
    super(message);
  }
}

const PAGE_BYTES = 65_536;
export const MIN_MEMORY_BYTES = 16 * MB;
// About 1,600 frames. With twice this, the host's own stack overflows first.
const STACK_BYTES = 256 * 1024;

let compiled: WebAssembly.Module | undefined;

/**
 * Compiles with V8's quick compiler alone. Its optimiser would spend most of a second and 30 MB on an interpreter that
 * mostly waits, and a process cannot end before it has. The flags go back at once, since Node's own cached code is
 * good only under the usual ones.
 */
function compileQuickJs(): WebAssembly.Module {
  const flags = ["wasm-lazy-compilation", "wasm-dynamic-tiering", "wasm-tier-up"];
  for (const flag of flags) setFlagsFromString(`--no-${flag}`);
  try {
    return new WebAssembly.Module(readFileSync(bundlePath("quickjs.wasm")));
  } finally {
    for (const flag of flags) setFlagsFromString(`--${flag}`);
  }
}

/**
 * One QuickJS instance, with a hard memory cap and a limit on each slice. Only text crosses its edge.
 * It is never disposed of, since that can abort after a large run: dropping it frees all of its memory.
 */
export class Isolate {
  private sliceStart = 0;
  private grantedMs = 0;
  private cpuAtStart = process.cpuUsage();
  private limitHit?: ScriptError;

  private constructor(
    private readonly vm: QuickJSContext,
    private readonly limits: IsolateLimits,
    private readonly memory: { exhausted: boolean },
  ) {
    vm.runtime.setMaxStackSize(STACK_BYTES);
    vm.runtime.setInterruptHandler(() => this.isOverLimit());
  }

  static async create(limits: IsolateLimits): Promise<Isolate> {
    // QuickJS's own memory limit misses large strings and arrays; a maximum on the WebAssembly memory does not.
    const wasmMemory = new WebAssembly.Memory({
      initial: MIN_MEMORY_BYTES / PAGE_BYTES,
      maximum: Math.ceil(limits.memoryBytes / PAGE_BYTES),
    });
    // A script can catch the error of a failed allocation, so the failure is noted out of its reach.
    const memory = { exhausted: false };
    const grow = wasmMemory.grow.bind(wasmMemory);
    wasmMemory.grow = (pages: number): number => {
      memory.exhausted = true;
      const before = grow(pages);
      memory.exhausted = false;
      return before;
    };
    compiled ??= compileQuickJs();
    const variant = newVariant(quickjsNg as unknown as QuickJSSyncVariant, { wasmMemory, wasmModule: compiled });
    const module = await newQuickJSWASMModuleFromVariant(variant);
    return new Isolate(module.newRuntime().newContext(), limits, memory);
  }

  /** Gives the script a global function. With `blocks`, the time spent in it begins a new slice. */
  expose(name: string, handler: (text: string) => string | undefined, blocks: boolean = false): void {
    const fn = this.vm.newFunction(name, (text) => {
      const reply = handler(this.vm.getString(text));
      if (blocks) this.beginSlice();
      return reply === undefined ? this.vm.undefined : this.newString(reply);
    });
    this.vm.setProp(this.vm.global, name, fn);
  }

  /** Runs code, then every promise job that follows from it. */
  evaluate(code: string, file: string): void {
    this.slice(() => {
      this.reserve(code);
      return this.vm.evalCode(code, file, { type: "global" });
    });
  }

  /** Calls a global function with one text, then runs every promise job that follows from it. */
  invoke(name: string, text: string): void {
    this.slice(() =>
      this.newString(text).consume((argument) =>
        this.vm.getProp(this.vm.global, name).consume((fn) => this.vm.callFunction(fn, this.vm.undefined, argument)),
      ),
    );
  }

  /** Lengthens the slice that is under way. */
  grant(ms: number): void {
    this.grantedMs += ms;
  }

  private newString(text: string): QuickJSHandle {
    this.reserve(text);
    return this.vm.newString(text);
  }

  /** The binding copies text in without checking its allocation, so text that cannot fit must not reach it. */
  private reserve(text: string): void {
    if (text.length * 2 > this.limits.memoryBytes) this.memory.exhausted = true;
    if (this.isOverLimit()) throw this.limitHit;
  }

  private beginSlice(): void {
    this.sliceStart = performance.now();
    this.grantedMs = 0;
    this.cpuAtStart = process.cpuUsage();
  }

  private slice(start: () => { value: QuickJSHandle; error?: undefined } | { error: QuickJSHandle }): void {
    this.beginSlice();
    let thrown: ScriptError | undefined;
    try {
      const result = start();
      if (!result.error) result.value.dispose();
      const error = result.error ?? this.vm.runtime.executePendingJobs().error;
      if (error) thrown = this.describe(error);
    } catch (error) {
      // The exception unwound QuickJS itself, which cannot be entered again.
      const cause =
        error instanceof RangeError ? "recursed too deeply, or handled a value nested too deeply" : undefined;
      this.isOverLimit();
      this.limitHit ??= new ScriptError("LimitError", `the script ${cause ?? `crashed: ${messageOf(error)}`}`);
    }
    if (this.memory.exhausted) this.isOverLimit();
    if (this.limitHit) throw new ScriptError(this.limitHit.name, this.limitHit.message, thrown?.frames);
    if (thrown) throw thrown;
  }

  private describe(handle: QuickJSHandle): ScriptError {
    const error: { name?: string; message?: string; stack?: string } | null = this.vm.dump(handle);
    return new ScriptError(error?.name ?? "Error", error?.message ?? JSON.stringify(error), error?.stack);
  }

  private isOverLimit(): boolean {
    const { memoryBytes, sliceMs } = this.limits;
    if (this.memory.exhausted) {
      this.limitHit ??= new ScriptError("LimitError", `the script used more than its ${memoryBytes / MB} MB of memory`);
    } else if (performance.now() - this.sliceStart > sliceMs) {
      // Processor time decides, so that a busy machine or a closed laptop is not taken for an endless loop.
      const { user, system } = process.cpuUsage(this.cpuAtStart);
      const message = `the script ran for more than ${sliceMs} ms without waiting for anything: is a loop endless?`;
      if ((user + system) / 1000 > sliceMs + this.grantedMs) this.limitHit ??= new ScriptError("LimitError", message);
    }
    return this.limitHit !== undefined;
  }
}
