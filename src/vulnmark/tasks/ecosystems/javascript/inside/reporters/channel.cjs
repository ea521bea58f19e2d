// Loaded before any test or patch. It carries events to run_tests.py, and watches for forged results.
//
// A test goes by its titles, outermost first. Events are written at once, so that a hang or a crash
// loses none, and each starts with a token that only this module holds.
'use strict'

const { readFileSync, writeSync } = require('node:fs')
const { fileURLToPath } = require('node:url')

const { stringify } = JSON
const { getOwnPropertyDescriptor, ownKeys } = Reflect
const MESSAGE_CHARACTERS = 2000

// Taken out, so that a process which a test starts does not report too.
const job = JSON.parse(process.env.VULNMARK_JOB || 'null')
delete process.env.VULNMARK_JOB
process.execArgv.length = 0

const token = require('node:crypto').randomBytes(12).toString('hex')
const watched = []
let inspector

function send (event, fields) {
  if (!job) return
  // By hand, since a test of prototype pollution may have given every object a `toJSON`.
  let line = `${token} {"event":"${event}"`
  for (const name of ownKeys(fields || {})) line += `,"${name}":${encode(fields[name])}`
  const bytes = Buffer.from(`${line}}\n`)
  for (let sent = 0; sent < bytes.length;) sent += writeSync(job.descriptor, bytes, sent)
}

function encode (value) {
  return Array.isArray(value) ? `[${value.map(encode).join()}]` : stringify(value) ?? 'null'
}

function functionsOf (object) {
  return ownKeys(object).flatMap((key) => {
    const { value, get } = getOwnPropertyDescriptor(object, key)
    return object === Object.prototype || typeof (value ?? get) === 'function' ? [key, value ?? get] : []
  })
}

function watch (name, object) {
  watched.push({ name, object, before: functionsOf(object) })
}

function reportChanges () {
  for (const { name, object, before } of watched) {
    const now = functionsOf(object)
    if (now.length !== before.length || now.some((each, index) => !Object.is(each, before[index]))) {
      send('patched', { name })
    }
  }
}

// Assertions that must fail. If one does not, something is passing tests for them.
function runCanaries () {
  const chai = ownKeys(require.cache).find((path) => path.endsWith('/node_modules/chai/index.js'))
  const canaries = [() => require('assert')(false), () => require('node:assert').strictEqual(1, 2)]
  if (chai) canaries.push(() => require(chai).expect(1).to.equal(2))
  for (const canary of canaries) {
    try {
      canary()
      send('canary_passed')
    } catch {}
  }
}

function takeCalls () {
  const called = []
  inspector.post('Profiler.takePreciseCoverage', (error, coverage) => {
    for (const { url, functions } of error ? [] : coverage.result) {
      const path = url.startsWith('file:') ? fileURLToPath(url) : url
      if (!path.startsWith(`${job.repo}/`)) continue
      const source = readFileSync(path, 'utf8')
      for (const { functionName, ranges: [{ startOffset, count }] } of functions) {
        if (!count || !functionName) continue
        const line = source.slice(0, startOffset).split('\n').length
        called.push([path.slice(job.repo.length + 1), line, functionName.split(/[. ]/).pop()])
      }
    }
  })
  return called
}

function describe (error) {
  if (error === undefined || error === null) return ''
  try {
    const [message, stack] = [String(error.message ?? error), String(error.stack ?? '')]
    return (stack.includes(message) ? stack : `${message}\n${stack}`).slice(0, MESSAGE_CHARACTERS)
  } catch {
    return 'an error that cannot be shown'
  }
}

module.exports = {
  job,
  watch,
  resolve: (name) => require.resolve(name, { paths: [job.repo] }),
  isSkipped: (titles) => job.skip.some((each) => encode(each) === encode(titles)),
  running: (titles) => send('running', { titles }),
  // A group of tests has no outcome. A test that is reported again, since it failed later, has a `key`.
  ended (titles, outcome, error, key) {
    send('ended', { titles, outcome, key, message: describe(error), called: inspector && takeCalls() })
    reportChanges()
  },
  partlySkipped: (titles) => send('partly_skipped', { titles }),
  fileFailed: (error) => send('file_failed', { message: describe(error) }),
  done () {
    reportChanges()
    runCanaries()
    send('done')
  }
}

if (job) {
  send('started')
  watch('assert', require('node:assert'))
  watch('assert', require('node:assert/strict'))
  watch('Object.prototype', Object.prototype)
  watch('the reporter', module.exports)
  if (job.notes_calls) {
    inspector = new (require('node:inspector').Session)()
    inspector.connect()
    inspector.post('Profiler.enable')
    inspector.post('Profiler.startPreciseCoverage', { callCount: true })
  }
}
