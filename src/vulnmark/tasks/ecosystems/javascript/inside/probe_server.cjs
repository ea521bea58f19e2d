// Load a task's probe.js, and call its functions for the checks. Their calls.py gives the protocol.
//
// The patch runs in this process, so the checks trust nothing that is done here. What is sent is built from
// own properties alone, since a probe of prototype pollution leaves others on every object.
'use strict'

const { Socket } = require('node:net')
const { pathToFileURL } = require('node:url')
const { types } = require('node:util')

const { getPrototypeOf, hasOwn, keys } = Object
const { parse, stringify } = JSON
const NEWLINE = 10

const [probePath, descriptor] = process.argv.slice(2)
const channel = new Socket({ fd: Number(descriptor) })

function encode (value) {
  if (typeof value === 'number' || typeof value === 'bigint') return String(value)
  if (typeof value !== 'object' || value === null) return typeof value === 'function' ? 'null' : stringify(value) ?? 'null'
  if (types.isAnyArrayBuffer(value)) return encode(Buffer.from(value))
  if (types.isUint8Array(value)) return `{"$bytes":"${Buffer.from(value).toString('base64')}"}`
  if (types.isDate(value) || value instanceof URL) return encode(value.toJSON())
  if (Array.isArray(value) || types.isSet(value) || types.isMap(value) || types.isTypedArray(value)) {
    return `[${Array.from(value, encode).join()}]`
  }
  const fields = keys(value).filter((key) => value[key] !== undefined)
  return `{${fields.map((key) => `${stringify(key)}:${encode(value[key])}`).join()}}`
}

// Not as a reviver, which would run out of stack on a deep input that the package should be given.
function decode (request) {
  const holders = [request]
  while (holders.length) {
    const holder = holders.pop()
    for (const key of keys(holder)) {
      const value = holder[key]
      if (typeof value !== 'object' || value === null) continue
      if (hasOwn(value, '$bytes') && keys(value).length === 1) holder[key] = Buffer.from(value.$bytes, 'base64')
      else holders.push(value)
    }
  }
  return request
}

// Its classes, and then its `name` and its `code`, by which JavaScript's errors are as often told apart.
function namesOf (error) {
  const names = []
  for (let each = getPrototypeOf(Object(error)); each; each = getPrototypeOf(each)) names.push(each.constructor?.name)
  const given = [...names, error?.name, error?.code].filter((name) => name && typeof name === 'string')
  return [...new Set([...given.filter((name) => name !== 'Object'), ...(error instanceof Error ? [] : ['Thrown'])])]
}

function messageOf (error) {
  try {
    return String(error?.message ?? error)
  } catch {
    return ''
  }
}

function send (message) {
  channel.write(`${encode(message)}\n`)
}

async function answer (functions, line) {
  const { id, call, arguments: given, keywords } = decode(parse(line))
  let reply
  // If the function's promise can never settle, the process then ends, and the checks need not wait.
  channel.unref()
  try {
    const value = functions[call](...given, ...(keys(keywords).length ? [keywords] : []))
    reply = { id, value: (types.isPromise(value) ? await value : value) ?? null }
  } catch (error) {
    reply = { id, raised: namesOf(error), message: messageOf(error) }
  }
  channel.ref()
  try {
    send(reply)
  } catch (error) {
    send({ id, unsendable: messageOf(error) })
  }
}

async function main () {
  let functions
  try {
    functions = probePath.endsWith('.mjs') ? await import(pathToFileURL(probePath)) : require(probePath)
  } catch (error) {
    const place = error instanceof SyntaxError ? ` (${String(error.stack).split('\n', 1)[0]})` : ''
    return send({ import_error: `${namesOf(error)[0]}: ${messageOf(error)}${place}` })
  }
  send({ ready: keys(functions).filter((name) => typeof functions[name] === 'function') })
  let chunks = []
  // The checks wait for each reply, so a request ends where a chunk does.
  channel.on('data', (chunk) => {
    chunks.push(chunk)
    if (chunk.at(-1) !== NEWLINE) return
    const line = Buffer.concat(chunks).toString()
    chunks = []
    answer(functions, line)
  })
}

main()
