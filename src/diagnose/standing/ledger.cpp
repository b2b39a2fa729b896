#include "diagnose/standing/ledger.hpp"

#include <algorithm>
#include <set>

#include "diagnose/speed.hpp"

namespace p2pdoctor::diagnose {
namespace {

bool is_swept(const Result& result) { return result.figure && result.figure->in(Series::sweep); }

// A sweep is a test of its own at each size.
std::string test_of(const Result& result) {
  return result.probe.name + (is_swept(result) ? " " + std::to_string(result.size) : "");
}

bool includes(const Subject& subject, const GpuId& id) {
  return std::ranges::any_of(subject.gpus, [&](const GpuId& own) { return own.same_card(id); });
}

Variables detours_of(const Result& result) {
  return result.collective ? result.collective->detours() : Variables{};
}

// The same test, with at least the same GPUs, and no further way round the fault.
bool retries(const Result& later, const Result& earlier) {
  return test_of(later) == test_of(earlier) &&
         std::ranges::includes(detours_of(earlier), detours_of(later)) &&
         (later.subject.kind != SubjectKind::group ||
          std::ranges::all_of(earlier.subject.gpus,
                              [&](const GpuId& id) { return includes(later.subject, id); }));
}

bool unchanged(const Result& earlier, const Result& later) {
  const auto& then = earlier.collective;
  const auto& now = later.collective;
  const bool other_nccl = then && now &&
                          (then->library != now->library || then->version != now->version ||
                           then->environment != now->environment);
  return !other_nccl && !why_changed(*earlier.conditions, *later.conditions);
}

std::vector<Harm> harms_in(const Result& result) {
  if (result.probe.failed()) return {Harm::broken};
  if (result.errors && result.errors->fails()) return {Harm::errors};
  std::vector<Harm> harms;
  if (!result.probe.passed() || !result.figure) return harms;
  if (!why_slow(*result.figure).empty()) harms.push_back(Harm::slow);
  if (falls_short(*result.figure)) harms.push_back(Harm::shortfall);
  return harms;
}

// A figure is held to the bars that the fault missed, wherever it brings none of its own.
bool mends(const Result& pass, const Fault& fault) {
  if (fault.harm == Harm::broken) return true;
  if (fault.harm == Harm::errors) return pass.errors && !pass.errors->fails();
  if (!pass.figure || !pass.figure->value) return false;
  Measurement figure = *pass.figure;
  for (const auto bar : {&Measurement::limit, &Measurement::through_host, &Measurement::required}) {
    if (!(figure.*bar)) figure.*bar = fault.result->figure.value().*bar;
  }
  return fault.harm == Harm::slow ? why_slow(figure).empty() : !falls_short(figure);
}

// A speed under stress does not depend on how long the run was.
bool is_smaller(const Result& later, const Fault& fault) {
  const auto& figure = fault.result->figure;
  return later.size < fault.result->size && !(figure && figure->in(Series::load));
}

void clear_faults(Account& account, const ResultRef& pass) {
  for (Fault& fault : account.faults) {
    if (!fault.stands() || !retries(*pass, *fault.result) || !mends(*pass, fault)) continue;
    fault.passed_smaller = is_smaller(*pass, fault);
    if (fault.passed_smaller || (fault.intermittent() && unchanged(*fault.result, *pass))) continue;
    fault.ended_by = pass;
    fault.cleared = true;
  }
}

// It has come back if the subject was cleared of such a fault, and passed this very test, under the
// conditions that still hold. A shortfall comes and goes with what is asked for.
std::vector<ResultRef> relapse_of(const Account& account, const Result& result, Harm harm) {
  const auto pass = account.passes.find(test_of(result));
  if (harm == Harm::shortfall || pass == account.passes.end() || !unchanged(*pass->second, result))
    return {};
  for (auto old = account.faults.rbegin(); old != account.faults.rend(); ++old) {
    if (old->cleared && old->harm == harm && old->result->order < pass->second->order &&
        unchanged(*old->ended_by, result))
      return {old->result, old->ended_by, pass->second};
  }
  return {};
}

void add_fault(Account& account, const ResultRef& result, Harm harm) {
  for (Fault& old : account.faults) {
    if (old.stands() && old.harm == harm && retries(*result, *old.result) &&
        !is_smaller(*result, old))
      old.ended_by = result;
  }
  account.faults.push_back(
      {.result = result, .harm = harm, .relapse = relapse_of(account, *result, harm)});
}

void enter_test(Account& account, const ResultRef& result) {
  const ProbeResult& probe = result->probe;
  if (result->collective && result->collective->control)
    return account.nccl_controls.push_back(result);
  if (probe.result == Outcome::skipped) {
    account.skips[test_of(*result)] = result;
    return;
  }
  // A control only says where to lay the blame, unless it took the machine down.
  if (probe.is(Probe::control) && probe.code != Why::froze) {
    account.control = result;
    if (probe.passed()) clear_faults(account, result);
    return;
  }
  for (const Harm harm : harms_in(*result)) add_fault(account, result, harm);
  if (!probe.passed()) return;
  clear_faults(account, result);
  account.passes[test_of(*result)] = result;
}

void forget(std::vector<Account>& accounts, const Subject& part) {
  for (Account& account : accounts) {
    const auto concerned = [&](const Subject& subject) {
      if (!part.nic.empty() && part.nic != subject.nic) return false;
      if (part.kind == SubjectKind::pair && subject.kind == SubjectKind::pair)
        return subject.gpus[0].same_card(part.gpus[0]) && subject.gpus[1].same_card(part.gpus[1]);
      return std::ranges::all_of(part.gpus, [&](const GpuId& id) { return includes(subject, id); });
    };
    // What failed among several goes with a pair only if it was traced to that pair.
    std::erase_if(account.faults, [&](const Fault& fault) {
      return part.kind == SubjectKind::pair && fault.result->subject.kind == SubjectKind::group
                 ? fault.result->culprit.size() == 2 &&
                       concerned({SubjectKind::pair, fault.result->culprit})
                 : concerned(fault.result->subject);
    });
    if (!concerned(account.subject)) continue;
    account.passes.clear();
    account.skips.clear();
    account.control = account.hold = nullptr;
  }
}

// Tells which account a subject belongs to. A card without a UUID is the last one seen in its slot.
class Filing {
 public:
  explicit Filing(const Record& record) {
    for (const ResultRef& result : record.results) {
      for (const GpuId& id : result->subject.gpus) {
        if (id.bus_id && !id.uuid.empty()) cards_[*id.bus_id] = &id.uuid;
      }
    }
  }

  std::size_t place_of(const Subject& subject) {
    std::string key = std::string(name_of(subject.kind)) + subject.nic;
    for (const GpuId& id : subject.gpus) {
      const auto card = id.uuid.empty() && id.bus_id ? cards_.find(*id.bus_id) : cards_.end();
      key += card == cards_.end() ? id.word() : *card->second;
      if (subject.kind == SubjectKind::group) break;
    }
    return places_.try_emplace(std::move(key), places_.size()).first->second;
  }

 private:
  std::map<BusId, const std::string*> cards_;
  std::map<std::string, std::size_t> places_;
};

}  // namespace

std::vector<Account> ledger_of(const Record& record) {
  std::vector<Account> accounts;
  Filing filing(record);
  for (const ResultRef& result : record.results) {
    const std::size_t place = filing.place_of(result->subject);
    if (place == accounts.size()) accounts.emplace_back();
    Account& account = accounts[place];
    // A freeze comes from the journal, which knows no slots.
    if (account.subject.gpus.empty() || result->probe.code != Why::froze)
      account.subject = result->subject;
    if (result->is_test()) {
      enter_test(account, result);
      continue;
    }
    if (result->probe.code == Why::forgotten) {
      forget(accounts, result->subject);
      account.forgotten = result;
    }
    (result->ends_passes() ? account.ending : account.hold) = result;
  }
  return accounts;
}

std::vector<const Result*> nccl_controls_in(const std::vector<Account>& accounts) {
  std::set<int> runs;
  for (const Account& account : accounts) {
    for (const Fault& fault : account.faults) {
      if (fault.stands() && fault.result->collective) runs.insert(fault.result->collective->run);
    }
  }
  std::vector<const Result*> controls;
  for (const Account& account : accounts) {
    for (const ResultRef& control : account.nccl_controls) {
      if (runs.contains(control->collective.value().run)) controls.push_back(control.get());
    }
  }
  return controls;
}

}  // namespace p2pdoctor::diagnose
