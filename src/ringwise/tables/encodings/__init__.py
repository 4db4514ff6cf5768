"""From a `Table` to the matrices that learners take."""
