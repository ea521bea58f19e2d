// A reporter for vitest. Its tests run in a worker, whose events come too late to tell which is running.
import { createRequire } from 'node:module'

const channel = createRequire(import.meta.url)('./channel.cjs')

const titlesOf = (test) => test.parent ? [...titlesOf(test.parent), test.name] : []
const outcomeOf = (state) => ({ pass: 'passed', fail: 'failed' })[state] ?? 'skipped'

function reportTasks (tasks, above) {
  for (const task of tasks) {
    const titles = [...above, task.name]
    if (task.tasks) reportTasks(task.tasks, titles)
    else channel.ended(titles, outcomeOf(task.result?.state), task.result?.errors?.[0])
  }
}

export default class Reporter {
  onTestCaseResult (test) {
    const { state, errors } = test.result()
    channel.ended(titlesOf(test), ['passed', 'failed'].includes(state) ? state : 'skipped', errors?.[0])
  }

  onTestRunEnd (modules) {
    this.hasEnded = true
    for (const error of modules.flatMap((module) => module.errors())) channel.fileFailed(error)
    channel.done()
  }

  // All that vitest has before version 3.
  onFinished (files = []) {
    if (this.hasEnded) return
    for (const file of files) {
      reportTasks(file.tasks, [])
      for (const error of file.result?.errors ?? []) channel.fileFailed(error)
    }
    channel.done()
  }
}
