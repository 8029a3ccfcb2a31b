-- For wrk. Arguments: a method, a header's name, a file of its values, and a prefix for keys.
local requests, sent = {}, 0

function init(args)
  for value in io.lines(args[3]) do
    local headers = { [args[2]] = value }
    if args[1] == "POST" then
      headers["Idempotency-Key"] = args[4] .. "-%d"
      headers["Content-Length"] = "0"
    end
    requests[#requests + 1] = wrk.format(args[1], nil, headers)
  end
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]:format(sent)
end

function done(summary, latency)
  local e = summary.errors
  io.write(string.format('{"rate": %f, "p99": %f, "errors": %d}\n',
    summary.requests / summary.duration * 1e6, latency:percentile(99) / 1000,
    e.status + e.connect + e.write + e.timeout))
end
