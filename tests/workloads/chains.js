// Known call chains in JavaScript: node chains.js MILLISECONDS [churn]. They burn that much CPU
// time, between the checkpoints "ready" and "done".
/* global require, process, Buffer, gc */
const fs = require("fs");
const milliseconds = Number(process.argv[2]);
let sink = 0;

function leaf(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0; // hot
  return sum;
}

function middle() {
  return leaf(200000) + 1;
}

function outer() {
  sink ^= middle();
}

function repeatFor(span, work) {
  const start = process.cpuUsage();
  for (let used = 0; used < span * 1000; ) {
    work();
    const { user, system } = process.cpuUsage(start);
    used = user + system;
  }
}

// With --expose-gc, each round's code goes where an earlier round's was.
function churn(rounds) {
  for (let round = 0; round < rounds; round++) {
    const source = `(function caller_${round}() {
      const work = ${leaf.toString().replace("leaf", `work_${round}`)};
      repeatFor(${milliseconds / rounds}, () => work(200000));
    })`;
    eval(source)(); // eslint-disable-line no-eval
    gc();
  }
}

function checkpoint(name) {
  fs.writeSync(1, `${name}\n`);
  fs.readSync(0, Buffer.alloc(1));
}

checkpoint("ready");
if (process.argv[3] === "churn") churn(20);
else repeatFor(milliseconds, outer);
checkpoint("done");
process.exitCode = Number.isInteger(sink) ? 0 : 1;
