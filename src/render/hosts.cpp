#include "render/hosts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>

#include "base/hostlist.hpp"
#include "base/json_fields.hpp"
#include "base/text.hpp"
#include "render/formats.hpp"

namespace p2pdoctor::render {
namespace {

struct HostsLine {
  std::string hosts;
  std::string text;
  Tone tone;
};

std::string hosts_of(const std::vector<const HostRow*>& rows, std::size_t width) {
  std::vector<std::string> names;
  std::vector<int> ranks;
  for (const HostRow* row : rows)
    row->host.empty() ? ranks.push_back(row->rank) : names.push_back(row->host);
  return to_hostlist(names, width) + (names.empty() || ranks.empty() ? "" : ", ") +
         (ranks.empty() ? "" : rank_list(ranks));
}

// The faults first, and then the hosts of which too little is known.
std::vector<HostsLine> lines_on_hosts(const Report& report, std::size_t width) {
  std::vector<HostsLine> lines;
  std::set<std::string> told;
  std::vector<Blame> blames = report.machine.blames;
  std::ranges::stable_sort(
      blames, {}, [](const Blame& each) { return std::pair(each.only_warns, !each.excludes()); });
  for (const Blame& blame : blames) {
    lines.push_back(
        {blame.hosts.empty() ? "warning" : to_hostlist(blame.hosts, width),
         blame.only_warns ? blame.text : fmt::format("{} [{}]", blame.text, blame.cause),
         blame.only_warns ? Tone::caution : Tone::bad});
    if (!blame.only_warns && blame.scope != Scope::path)
      told.insert(blame.hosts.begin(), blame.hosts.end());
  }
  std::map<std::string, std::vector<const HostRow*>> by_reason;
  for (const HostRow& host : report.machine.network.value().hosts) {
    const auto gap = std::ranges::find(host.rows, State::unknown, &SummaryRow::state);
    if (!host.lost.empty()) by_reason[host.lost].push_back(&host);
    if (host.lost.empty() && gap != host.rows.end() && !told.contains(host.host) &&
        !has(report.machine.network->gaps, gap->reason))
      by_reason[gap->reason].push_back(&host);
  }
  for (const auto& [reason, rows] : by_reason)
    lines.push_back({hosts_of(rows, width), reason, Tone::caution});
  return lines;
}

std::string what_was_tested(const Network& network) {
  const std::size_t hosts = network.hosts.size();
  std::vector<std::string> names;
  std::vector<double> speeds;
  std::size_t rails = 0;
  for (const RailRow& rail : network.rails) {
    if (rail.speed) speeds.push_back(*rail.speed);
    rail.name.starts_with("rail") ? void(++rails)
                                  : add_once(names, rail.name.substr(0, rail.name.find(' ')));
  }
  if (rails > 0) names.insert(names.begin(), count_of(rails, "RDMA rail"));
  std::ranges::sort(speeds);
  return fmt::format(
      "Tested {} of {}{}{}.", network.pairs_tested, count_of(hosts * (hosts - 1) / 2, "pair"),
      names.empty() ? "" : ", over " + join(names, ", "),
      speeds.empty() ? "" : fmt::format(", at {:.3g} GB/s each way", speeds[speeds.size() / 2]));
}

std::string exclusion(const Network& network) {
  const bool has_nameless = std::ranges::any_of(
      network.hosts, [](const HostRow& host) { return host.excluded && host.host.empty(); });
  const std::string list = to_hostlist(network.exclude());
  return (list.empty() ? "" : "Exclude: " + list) +
         (!has_nameless  ? ""
          : list.empty() ? "The launcher does not name the absent hosts, so no list has them."
                         : ", and the absent hosts, which the launcher does not name");
}

// deploy/slurm/hosts-first looks for this line.
std::string what_excluding_leaves(const Report& report) {
  const Network& network = report.machine.network.value();
  const bool remains = std::ranges::any_of(network.hosts,
                                           [](const HostRow& host) {
                                             return host.verdict != Verdict::ok && !host.excluded;
                                           }) ||
                       std::ranges::any_of(report.machine.blames, [](const Blame& blame) {
                         return !blame.excludes() && !blame.only_warns;
                       });
  return remains && !network.exclude().empty() ? "Without those hosts, the network is still not ok."
                                               : "";
}

// The first fix of each cause, or all of them.
std::vector<std::pair<std::string, Fix>> fixes_of(const Report& report, bool all) {
  std::vector<std::pair<std::string, Fix>> fixes;
  std::set<std::string> told;
  for (const Finding& finding : report.findings) {
    if (finding.severity != Severity::error || !told.insert(finding.cause).second) continue;
    for (const Fix& fix : finding.fixes) {
      if (all || &fix == &finding.fixes.front()) fixes.emplace_back(finding.cause, fix);
    }
  }
  return fixes;
}

constexpr const char* grid_style =
    ".grid{display:flex;flex-wrap:wrap;gap:10px 14px}.grid "
    "table{border-collapse:separate;border-spacing:1px}"
    ".grid td{width:11px;height:11px;min-width:0;padding:0;border:0;font:bold 10px/11px "
    "sans-serif;text-align:center;color:#fff}"
    ".grid th{font:10px/11px sans-serif;padding:0 4px 0 "
    "0;border:0;text-align:right;white-space:nowrap}"
    ".grid caption{font-size:12px;text-align:left;white-space:nowrap}"
    ".grid .g{background:#b9dfc1}.grid .p{background:#b3261e}.grid .u{background:#8a6100}.grid "
    ".n{background:#eee}";

// Blocks of 32 hosts, with a row for each rail. A mark tells a state without its colour.
std::string grid_of(const Network& network) {
  constexpr std::size_t block = 32;
  std::string html =
      R"(<h2>Hosts by rail</h2><p class="quiet">&times; at fault, ? not proved. Point at a cell for its host.</p><div class="grid">)";
  for (std::size_t first = 0; first < network.hosts.size(); first += block) {
    const std::span hosts(&network.hosts[first], std::min(block, network.hosts.size() - first));
    html += fmt::format("<table><caption>{} to {}</caption>", escape_html(hosts.front().label()),
                        escape_html(hosts.back().label()));
    for (std::size_t rail = 0; rail <= network.rails.size(); ++rail) {
      html +=
          "<tr><th>" + (rail == 0 ? "host" : escape_html(network.rails[rail - 1].name)) + "</th>";
      for (const HostRow& host : hosts) {
        const std::string_view state = rail == 0 ? name_of(host.verdict)
                                       : rail <= host.rails.size()
                                           ? std::string_view(host.rails[rail - 1])
                                           : "";
        const auto [style, mark] = state == "ok"        ? std::pair("g", "")
                                   : state == "problem" ? std::pair("p", "&times;")
                                   : state == "unknown" ? std::pair("u", "?")
                                                        : std::pair("n", "");
        html += fmt::format(R"(<td class="{}" title="{}">{}</td>)", style,
                            escape_html(host.label()), mark);
      }
      html += "</tr>\n";
    }
    html += "</table>";
  }
  return html + "</div>";
}

}  // namespace

std::string network_headline(const Report& report) {
  const Network& network = report.machine.network.value();
  const std::size_t all = network.hosts.size();
  if (report.verdict() == Verdict::ok)
    return fmt::format("The network works: all {} hosts are ok.", all);
  if (all < 2)
    return "Could not tell: there is only one host, and a test of the network needs two.";
  const std::size_t ok = network.count(Verdict::ok);
  const std::string tally = fmt::format("{} of {} hosts {} ok.", ok, all, ok == 1 ? "is" : "are");
  if (!std::ranges::all_of(report.machine.blames, &Blame::only_warns))
    return "The network is BROKEN: " + tally;
  if (report.verdict() == Verdict::problem)
    return "There is a PROBLEM, though not in the latest test of the network: " + tally;
  return "Could not tell" + (network.gaps.empty() ? "" : " (" + network.gaps.front() + ")") + ": " +
         tally;
}

std::string hosts_as_text(const Report& report, bool verbose, bool colour) {
  constexpr std::size_t most_lines = 16;
  constexpr std::size_t width = 24;
  Terminal out(colour);
  out.paragraph("", network_headline(report), tone_of(report.verdict()));
  out.gap();
  std::vector<HostsLine> lines = lines_on_hosts(report, verbose ? std::string::npos : width);
  if (const std::size_t all = lines.size(); !verbose && all > most_lines) {
    lines.resize(most_lines - 1);
    lines.push_back({"...", fmt::format("and {} more (--verbose shows them)", all - lines.size()),
                     Tone::plain});
  }
  std::size_t column = 1;
  for (const HostsLine& line : lines) column = std::max(column, std::min(line.hosts.size(), width));
  for (const HostsLine& line : lines)
    out.paragraph(fmt::format("  {:{}}  ", line.hosts, column), line.text, line.tone);
  out.gap();
  const Network& network = report.machine.network.value();
  out.paragraph("", what_was_tested(network));
  if (const std::string line = exclusion(network); !line.empty()) out.line(line, Tone::bold);
  if (const std::string line = what_excluding_leaves(report); !line.empty())
    out.line(line, Tone::bold);
  out.gap();
  for (const auto& [cause, fix] : fixes_of(report, verbose))
    verbose ? write_fix(out, cause + ": ", fix) : out.paragraph(cause + ": ", fix.action);
  if (!verbose && report.verdict() == Verdict::problem)
    out.line("More fixes: p2pdoctor causes ID", Tone::faint);
  for (const std::string& note : report.machine.notes) out.paragraph("", note, Tone::faint);
  return out.text();
}

std::string hosts_as_markdown(const Report& report) {
  const Network& network = report.machine.network.value();
  std::vector<std::vector<std::string>> rows{{"Hosts", "What was found"}};
  for (const HostsLine& line : lines_on_hosts(report, std::string::npos))
    rows.push_back({line.hosts, line.text});
  rows.push_back({"all", what_was_tested(network) + " " + exclusion(network)});
  for (const std::string& note : report.machine.notes) rows.push_back({"note", note});
  for (const auto& [cause, fix] : fixes_of(report, true))
    rows.push_back({"fix for " + cause, fix.action});
  return "**" + network_headline(report) + "**\n" + markdown_table(rows);
}

std::string hosts_as_html(const Report& report) {
  const Network& network = report.machine.network.value();
  const auto item = [](const std::string& lead, const std::string& text) {
    return fmt::format("<li><b>{}</b> {}</li>\n", escape_html(lead), escape_html(text));
  };
  std::string html = begin_page(report.verdict(), network_headline(report), grid_style) + "<ul>";
  for (const HostsLine& line : lines_on_hosts(report, 200)) html += item(line.hosts, line.text);
  html += fmt::format("</ul><p>{} <code>{}</code></p>", escape_html(what_was_tested(network)),
                      escape_html(exclusion(network))) +
          grid_of(network) + "<ul>";
  for (const auto& [cause, fix] : fixes_of(report, true))
    html += item(cause + ":", fix.action + " Cost: " + fix.cost);
  for (const std::string& note : report.machine.notes) html += item("", note);
  return html + "</ul></body></html>\n";
}

// The usual report, with what scripts want most at its top level.
std::string hosts_as_json(const Report& report) {
  const Network& network = report.machine.network.value();
  Json json = encode(report);
  json["hosts"] = Json::array();
  for (const HostRow& host : network.hosts)
    json["hosts"].push_back(
        {{"host", encode(host.host)}, {"rank", host.rank}, {"verdict", name_of(host.verdict)}});
  json["exclude"] = network.exclude();
  json["hostlist"] = to_hostlist(network.exclude());
  return dump(json, 2) + "\n";
}

}  // namespace p2pdoctor::render
