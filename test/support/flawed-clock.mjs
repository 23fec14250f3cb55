// Loaded with `--import`. Moves the process's wall clock by the milliseconds that the file CLOCK_OFFSET_FILE holds.
import { readFileSync } from 'node:fs';

const trueNow = Date.now;
Date.now = () => trueNow() + Number(readFileSync(process.env.CLOCK_OFFSET_FILE, 'utf8'));
