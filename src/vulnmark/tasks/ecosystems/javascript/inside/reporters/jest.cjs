// A reporter for jest.
'use strict'

const channel = require('./channel.cjs')

const titlesOf = (test) => [...test.ancestorTitles, test.title]

module.exports = class Reporter {
  reported = 0

  onTestCaseStart (file, test) {
    if (test.mode !== 'skip' && test.mode !== 'todo') channel.running(titlesOf(test))
  }

  onTestCaseResult (file, test) {
    this.reported++
    const outcome = ['passed', 'failed'].includes(test.status) ? test.status : 'skipped'
    channel.ended(titlesOf(test), outcome, test.failureMessages.join('\n'))
  }

  onTestResult (file, { testResults, testExecError, failureMessage }) {
    // Before jest-circus, results came only with their file.
    if (!this.reported) for (const test of testResults) this.onTestCaseResult(file, test)
    if (testExecError) channel.fileFailed(failureMessage)
  }

  onRunComplete () {
    channel.done()
  }
}
