// Reports the events of tap's own parser, which reads its tests and not the console.
'use strict'

const { inspect } = require('node:util')
const channel = require('./channel.cjs')

const OUTSIDE_ANY_TEST = ['(top level)']

function explain ({ name, diag }) {
  const { stack, source, at, ...compared } = diag ?? {}
  return `${name}\n${inspect(compared)}\n${stack ?? ''}`
}

function follow (parser, titles) {
  let child, failure
  let hasAssertions = false
  parser.on('child', (inner) => {
    const innerTitles = [...titles, String(inner.name)]
    channel.running(innerTitles)
    child = { titles: innerTitles, failure: follow(inner, innerTitles) }
  })
  // The assertion that follows a child is its outcome.
  parser.on('assert', (result) => {
    const isSkipped = result.skip || result.todo
    if (child) {
      const outcome = isSkipped ? 'skipped' : result.ok ? 'passed' : 'failed'
      channel.ended(child.titles, outcome, result.ok ? null : child.failure() ?? explain(result))
    } else if (isSkipped) {
      channel.partlySkipped(titles.length ? titles : OUTSIDE_ANY_TEST)
    } else {
      hasAssertions = true
      if (!result.ok) failure ??= explain(result)
    }
    child = null
  })
  if (!titles.length) {
    parser.on('complete', ({ failures }) => {
      const wrongCount = failures.find((each) => each.tapError)?.tapError
      failure ??= wrongCount
      if (hasAssertions) channel.ended(OUTSIDE_ANY_TEST, failure ? 'failed' : 'passed', failure)
      channel.done()
    })
  }
  return () => failure
}

if (channel.job) {
  const exported = require(channel.resolve('tap'))
  follow((exported.t ?? exported).parser, [])
  process.once('beforeExit', channel.done)
}
