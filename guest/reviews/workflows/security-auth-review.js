export const meta = {
  name: "security-auth-review",
  description: "Review this repository's authentication, authorisation and trust boundaries",
  phases: [{ title: "find" }, { title: "verify" }, { title: "probe" }, { title: "synthesize" }],
};

return workflow("agent-compose-review", {
  goal: "You are one of several reviewers who check a codebase for security defects on behalf of its maintainers. A defect needs input that an outsider controls, a path from there to harm, and no check on the way.",
  steering: args,
  finders: {
    "authz-authn":
      "who may do what: entry points with no check, checks of identity but not of ownership, and how sessions, tokens and passwords are made, compared, expired and revoked.",
    injection:
      "outside text that becomes code: SQL, shell commands, HTML, templates, headers, logs, deserialisation, and prompts for models that have tools.",
    secrets: "keys and passwords that reach source files, logs, error messages, URLs, child processes or clients, and weak randomness or cryptography. Never quote a secret's value.",
    "filesystem-sandbox":
      "paths, archives, links, temporary files and permissions that let data out of, or into, the place where it belongs, and ways out of any sandbox.",
    "network-mcp":
      "listeners and outgoing requests: addresses that a caller chooses, redirects, TLS checks, cross-site requests, webhook signatures, missing limits, and the trust put in tool servers.",
  },
  verifier: "security-claim",
  probes: {
    exploitability: "say what access an attacker needs, and how a maintainer can confirm it harmlessly on a local copy.",
    "hardening-tests": "describe the smallest fix, and a test that shows the attempt being refused.",
  },
  reporter: "security-report",
});
