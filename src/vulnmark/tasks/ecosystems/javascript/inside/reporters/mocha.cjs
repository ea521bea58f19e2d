// A reporter for mocha.
'use strict'

const { resolve } = require('node:path')
const channel = require('./channel.cjs')

const keys = new Map()

function titlesOf (test) {
  return test.parent ? [...titlesOf(test.parent), String(test.title)] : []
}

// The project's settings may name further files, and may stop at the first failure.
function narrow (suite) {
  const isWanted = (test) => !test.file || resolve(test.file) === resolve(channel.job.file)
  suite.bail(false)
  suite.tests = suite.tests.filter((test) => isWanted(test) && !channel.isSkipped(titlesOf(test)))
  suite.suites.forEach(narrow)
}

function ended (test, outcome, error) {
  if (!keys.has(test)) keys.set(test, keys.size)
  channel.ended(titlesOf(test), outcome, error, keys.get(test))
}

module.exports = function Reporter (runner) {
  narrow(runner.suite)
  runner.on('test', (test) => channel.running(titlesOf(test)))
  runner.on('pass', (test) => ended(test, 'passed'))
  runner.on('pending', (test) => ended(test, 'skipped'))
  runner.on('fail', (test, error) => ended(test, test.type === 'hook' ? 'error' : 'failed', error))
  runner.on('end', channel.done)
}

if (channel.job) {
  const mocha = require(channel.resolve('mocha'))
  for (const name of ['Runner', 'Runnable', 'Test']) channel.watch('mocha', mocha[name].prototype)
}
