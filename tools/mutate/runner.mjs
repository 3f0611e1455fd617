// Stryker's test runner. Its own runner for Vitest starts a worker and imports every package again for each mutant,
// which takes seconds; this one keeps them loaded. To Stryker, a test file is one test.
import { dirname, relative } from 'node:path';
import { declareClassPlugin, PluginKind } from '@stryker-mutator/api/plugin';
import {
  determineHitLimitReached,
  DryRunStatus,
  TestStatus,
  toMutantRunResult,
} from '@stryker-mutator/api/test-runner';
import { prepare } from './test-file.mjs';

/** @import { InstrumenterContext } from '@stryker-mutator/api/core' */
/** @import * as Stryker from '@stryker-mutator/api/test-runner' */

/**
 * What the instrumented code reads and writes.
 * @type {InstrumenterContext}
 */
const shared = {};
Object.assign(globalThis, { __stryker__: shared });

/** @implements {Stryker.TestRunner} */
class Runner {
  /** @type {Map<string, () => Promise<string | undefined>>} */
  #prepared = new Map();

  capabilities() {
    return { reloadEnvironment: true };
  }

  /**
   * @param {Stryker.DryRunOptions} options
   * @returns {Promise<Stryker.DryRunResult>}
   */
  async dryRun({ testFiles = [] }) {
    const tests = [];
    for (const file of testFiles) {
      shared.currentTestId = relative('.', file);
      tests.push(await this.#run(shared.currentTestId));
    }
    shared.currentTestId = undefined;
    return { status: DryRunStatus.Complete, tests, mutantCoverage: shared.mutantCoverage };
  }

  /**
   * @param {Stryker.MutantRunOptions} options
   * @returns {Promise<Stryker.MutantRunResult>}
   */
  async mutantRun({ activeMutant, sandboxFileName, testFilter = [], hitLimit }) {
    Object.assign(shared, { activeMutant: activeMutant.id, hitCount: 0, hitLimit });
    const tests = [];
    for (const file of nearestFirst(testFilter, relative('.', sandboxFileName))) {
      const test = await this.#run(file);
      tests.push(test);
      if (test.status === TestStatus.Failed) break;
    }
    const endlessLoop = determineHitLimitReached(shared.hitCount, hitLimit);
    return toMutantRunResult(endlessLoop ?? { status: DryRunStatus.Complete, tests });
  }

  /**
   * @param {string} file
   * @returns {Promise<Stryker.TestResult>}
   */
  async #run(file) {
    const run = this.#prepared.get(file) ?? (await prepare(file));
    this.#prepared.set(file, run);
    const start = performance.now();
    const failureMessage = await run();
    const test = { id: file, name: file, timeSpentMs: performance.now() - start };
    return failureMessage === undefined
      ? { ...test, status: TestStatus.Success }
      : { ...test, status: TestStatus.Failed, failureMessage };
  }
}

/**
 * @param {string[]} tests
 * @param {string} source
 * @returns {string[]}
 */
function nearestFirst(tests, source) {
  /** @param {string} test */
  const distance = (test) =>
    test.startsWith(source.replace(/ts$/, '')) ? 0 : dirname(test) === dirname(source) ? 1 : 2;
  return tests.toSorted((a, b) => distance(a) - distance(b));
}

export const strykerPlugins = [declareClassPlugin(PluginKind.TestRunner, 'in-process', Runner)];
