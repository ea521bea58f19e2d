// Reports the events of tape's tests. Its own stream of them starts before an ES module has defined any.
'use strict'

const channel = require('./channel.cjs')

function follow (test, titles, key, parent) {
  let failure, hasEnded
  const report = () => channel.ended(titles, failure ? 'failed' : test._skip ? 'skipped' : 'passed', failure, key)
  const fail = (message) => {
    failure ||= message
    parent?.fail(`${titles.at(-1)} failed`)
    if (hasEnded) report()
  }
  channel.running(titles)
  test.on('result', (result) => {
    if (typeof result === 'string') return
    if (result.skip || result.todo) channel.partlySkipped(titles)
    else if (!result.ok) fail(explain(result))
  })
  test.prependOnceListener('end', () => {
    hasEnded = true
    report()
  })
  return { titles, fail }
}

function explain ({ name, operator, expected, actual, at, error }) {
  const { inspect } = require('node:util')
  const compared = `operator: ${operator}\nexpected: ${inspect(expected)}\nactual: ${inspect(actual)}`
  return `${name}\n${operator === 'error' ? error?.stack : compared}\nat: ${at}`
}

if (channel.job) {
  const tape = require(channel.resolve('tape'))
  const { run } = tape.Test.prototype
  const parents = new WeakMap()
  let count = 0

  tape.Test.prototype.run = function () {
    const parent = parents.get(this)
    const titles = [...parent?.titles ?? [], String(this.name)]
    if (!count) tape.onFinish?.(channel.done)
    if (channel.isSkipped(titles)) this._skip = true
    const followed = follow(this, titles, count++, parent)
    this.on('test', (child) => parents.set(child, followed))
    return run.apply(this, arguments)
  }
  channel.watch('tape', tape.Test.prototype)
  process.once('beforeExit', channel.done)
}
