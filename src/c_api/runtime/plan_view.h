#pragma once

#include <stoker/c_api.h>
#include <stoker/plan_info.h>

#include <deque>
#include <vector>

namespace stoker::c_api {

/// A `PlanInfo` as C structs. They point into it, so it must outlive the view.
class PlanView : public stoker_plan_info {
 public:
  explicit PlanView(const PlanInfo& info);
  PlanView(const PlanView&) = delete;
  PlanView& operator=(const PlanView&) = delete;

 private:
  template <class Strings>
  const char* const* list_of(const Strings& strings);

  std::deque<stoker_binding> bindings_;
  std::deque<stoker_step> steps_;
  std::vector<const stoker_binding*> binding_list_;
  std::vector<const stoker_step*> step_list_;
  std::deque<std::vector<const char*>> string_lists_;
};

}  // namespace stoker::c_api
