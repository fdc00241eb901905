// The response types: the JSON of the packages query, timeline, coverage and verify.

/**
 * @typedef {{user: string, assurance: string, mode: string, actors: string[], asserted_user?: string}} Who
 * @typedef {{time: string, chain: string, seq: number}} Ref
 * @typedef {Who & {kind: string, records: number}} Identity
 * @typedef {{records: string[], calls: string[]}} Matches
 * @typedef {{line: string, who: Who, decision_asserted?: boolean, fields: {group: string, name: string, text: string}[]}} StoredRecord
 */

/**
 * @typedef {object} Session
 * @property {string} id
 * @property {string} owner
 * @property {boolean} shared
 * @property {string} start
 * @property {string} end
 * @property {string} agent
 * @property {string} host
 * @property {string} cwd
 * @property {Identity[]} identities
 * @property {{name: string, calls: number}[]} tools
 * @property {number} records
 * @property {Record<string, number>} kinds
 * @property {number} prompts
 * @property {number} calls
 * @property {number} denied
 * @property {number} [denied_asserted]
 * @property {number} elevations
 * @property {boolean} imported
 */

/**
 * @typedef {object} StepFields
 * @property {string} [end]
 * @property {string} kind
 * @property {string} event
 * @property {string} label
 * @property {string} [subject]
 * @property {string} [detail]
 * @property {string} [outcome]
 * @property {string} [decision]
 * @property {boolean} [decision_asserted]
 * @property {string} [call_id]
 * @property {string} [basis]
 * @property {boolean} [imported]
 * @property {boolean} [unexplained]
 * @property {number} [count]
 * @property {Step[]} [steps]
 * @typedef {Ref & StepFields} Step
 */

/**
 * @typedef {{event: string, state: string, count: number, missing?: Record<string, number>}} Cell
 * @typedef {{kind: string, name: string, hosts: string[], records: number, imported: number, events: Cell[]}} Source
 * @typedef {{type: string, time: string, text: string, session?: string, owner?: string, user?: string, count: number, imported: boolean, records: Ref[]}} Finding
 * @typedef {{report: CoverageReport, titles: {type: string, title: string}[]}} Coverage
 * @typedef {object} CoverageReport
 * @property {number} records
 * @property {Source[]} sources
 * @property {Finding[]} findings
 * @property {Record<string, number>} counts
 * @property {{calls: number, gateway: number, host: number, imported: number}} matches
 * @property {string[]} notes
 */

/**
 * @typedef {{kind: string, where: string, detail: string}} Problem
 * @typedef {{collector: string, chain: string, records: number, from: string, until: string, checkpoint: string}} Chain
 * @typedef {{checked: string, report: VerifyReport, bases: {label: string, lines: string[]}[]}} Verification
 * @typedef {object} VerifyReport
 * @property {boolean} ok
 * @property {number} records
 * @property {number} segments
 * @property {number} failures
 * @property {Problem[]} findings
 * @property {Problem[]} notes
 * @property {Chain[]} chains
 */

export {};
