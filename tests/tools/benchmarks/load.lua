-- For wrk. Arguments: a method, a header's name, a file of its values, a prefix for keys,
-- and n if every nth request is to repeat the one before it.
local requests, asked, sent, repeat_every = {}, 0, 0, nil

function init(args)
  repeat_every = tonumber(args[5])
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
  asked = asked + 1
  if repeat_every == 0 or asked % repeat_every ~= 0 then
    sent = sent + 1
  end
  return requests[sent % #requests + 1]:format(sent)
end

function done(summary, latency)
  local e = summary.errors
  io.write(string.format('{"rate": %f, "p99": %f, "errors": %d}\n',
    summary.requests / summary.duration * 1e6, latency:percentile(99) / 1000,
    e.status + e.connect + e.write + e.timeout))
end
