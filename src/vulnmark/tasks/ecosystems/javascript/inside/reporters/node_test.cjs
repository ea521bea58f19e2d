// A reporter for node:test.
'use strict'

const { Writable } = require('node:stream')
const channel = require('./channel.cjs')

const begun = []
const reporting = []

function titlesIn (stack, { name, nesting }) {
  stack.length = nesting
  stack.push(String(name))
  return Array.from(stack, (title) => title ?? '')
}

function ended (test, outcome) {
  const { type, error } = test.details
  const isGroup = type === 'suite'
  const isSkipped = test.skip !== undefined || test.todo !== undefined
  channel.ended(titlesIn(reporting, test), isGroup ? null : isSkipped ? 'skipped' : outcome, error?.cause ?? error)
}

const listeners = {
  'test:dequeue': (test) => channel.running(titlesIn(begun, test)),
  'test:start': (test) => titlesIn(reporting, test),
  'test:pass': (test) => ended(test, 'passed'),
  'test:fail': (test) => ended(test, 'failed')
}

// The stream lags behind its events, and would never give those before an endless loop.
module.exports = new Writable({ objectMode: true, write: (event, encoding, next) => next() }).on('pipe', (tests) => {
  for (const [event, listener] of Object.entries(listeners)) tests.on(event, listener)
})

channel.watch('node:test', require('node:test'))
process.once('beforeExit', channel.done)
