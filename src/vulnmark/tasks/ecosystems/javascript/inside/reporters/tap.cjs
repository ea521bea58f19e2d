// Reports the events of tap's own parser, which reads its tests and not the console.
'use strict'

const { inspect } = require('node:util')
const channel = require('./channel.cjs')

const OUTSIDE_ANY_TEST = ['(top level)']

const begun = []

function explain ({ name, diag }) {
  const { stack, source, at, ...compared } = diag ?? {}
  return `${name}\n${inspect(compared)}\n${stack ?? ''}`
}

// The parser hears of a test only with its first line, which one that hangs never gives.
function announce (test, titles) {
  test.on('subtestStart', (inner) => {
    const innerTitles = [...titles, String(inner.name)]
    begun.push(innerTitles)
    channel.running(innerTitles)
    announce(inner, innerTitles)
  })
}

function takeBegun (titles) {
  const squeezed = (each) => each.join().replace(/[\s\\]/g, '')
  const index = begun.findIndex((each) => squeezed(each) === squeezed(titles))
  return index < 0 ? null : begun.splice(index, 1)[0]
}

function follow (parser, titles) {
  let child, failure
  let hasAssertions = false
  parser.on('child', (inner) => {
    const named = [...titles, String(inner.name)]
    const innerTitles = takeBegun(named) ?? named
    child = { titles: innerTitles, failure: follow(inner, innerTitles) }
  })
  // The assertion that follows a child is its outcome. A test that asserts nothing has no child.
  parser.on('assert', (result) => {
    const isSkipped = result.skip || result.todo
    const ended = child?.titles ?? takeBegun([...titles, result.name])
    if (ended) {
      const outcome = isSkipped ? 'skipped' : result.ok ? 'passed' : 'failed'
      channel.ended(ended, outcome, result.ok ? null : child?.failure() ?? explain(result))
    } else if (isSkipped) {
      if (titles.length) channel.partlySkipped(titles)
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
  const root = exported.t ?? exported
  announce(root, [])
  follow(root.parser, [])
  process.once('beforeExit', channel.done)
}
