-- What was lost, left out or guessed
select capture, dispatch, se, kind, count, message from att_problem
