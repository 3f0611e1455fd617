import fc from 'fast-check';

// Property tests repeat exactly; BELAY_TEST_SEED explores other cases.
fc.configureGlobal({ seed: Number(process.env['BELAY_TEST_SEED'] ?? 1) });
