// Prints the last line of .ci/run, and fails if it counts a failure.
// Usage: tally.mjs VITEST_JSON_REPORT VITEST_EXIT_STATUS [FAILED_CHECK...]
import { readFileSync } from 'node:fs';

/** @typedef {{ name: string, status: string, assertionResults: { fullName: string, status: string }[] }} TestFile */

/**
 * @param {string} report
 * @returns {TestFile[]} Nothing if vitest did not get as far as its report.
 */
function readFiles(report) {
  try {
    /** @type {unknown} */
    const parsed = JSON.parse(readFileSync(report, 'utf8'));
    return /** @type {{ testResults: TestFile[] }} */ (parsed).testResults;
  } catch {
    return [];
  }
}

const [report = '', exitStatus, ...failedChecks] = process.argv.slice(2);
const failures = [];
let passed = 0;

for (const file of readFiles(report)) {
  // A skipped test proves nothing, so it counts as failed.
  const unproven = file.assertionResults.filter(({ status }) => status !== 'passed');
  passed += file.assertionResults.length - unproven.length;
  failures.push(...unproven.map((test) => `${test.status}: ${test.fullName}`));
  if (file.status !== 'passed' && unproven.length === 0) failures.push(`failed outside its tests: ${file.name}`);
}
// The report leaves out unhandled errors. Only the exit status tells of them.
if (failures.length === 0 && (exitStatus !== '0' || passed === 0)) failures.push('failed: npm test');
failures.push(...failedChecks.map((check) => `failed: ${check}`));

for (const failure of failures) console.log(failure);
console.log(`${passed} passed, ${failures.length} failed`);
process.exitCode = failures.length === 0 ? 0 : 1;
