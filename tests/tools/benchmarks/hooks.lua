-- For wrk. Argument: a file whose lines are a signature, a space, and the body that it signs.
local requests, sent = {}, 0

function init(args)
  for line in io.lines(args[1]) do
    local signature, body = line:match("(%S+) (.*)")
    local headers = { ["X-Hub-Signature-256"] = signature, ["X-GitHub-Event"] = "push" }
    requests[#requests + 1] = wrk.format("POST", nil, headers, body)
  end
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function done(summary)
  local e = summary.errors
  io.write(string.format('{"rate": %f, "sent": %d, "errors": %d}\n',
    summary.requests / summary.duration * 1e6, sent, e.status + e.connect + e.write + e.timeout))
end
