# Spending controls. Owned by Finance. Amounts in USD.
approval_limits:   # the most that each role can approve in one report
  manager: 1500
  director: 7500
  vp: 30000
  # anything higher goes to the CFO
self_approval: false
escalate_after_business_days: 4
corporate_card:
  standard:
    monthly_limit: 4000
    single_purchase_limit: 1200
  frequent_traveler:
    monthly_limit: 12000
    single_purchase_limit: 3500
    min_trips_per_year: 6
relocation:
  min_distance_miles: 50
  renter_allowance: 6000
  homeowner_allowance: 14000
  temporary_housing_days: 45
  repay_if_leaving_within_months: 12
