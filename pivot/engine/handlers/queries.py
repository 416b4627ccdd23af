"""SELECT, VALUES and TABLE."""

from pivot.engine.binding import bind
from pivot.engine.handlers.registry import Call, Description, describes, handles
from pivot.engine.results import Outcome
from pivot.engine.running import stream
from pivot.sql import statements as st


@describes(st.Query)
def describe_query(call: Call[st.Query]) -> Description:
    plan = call.session.engine.plans.query(call.session, call.statement, call.types, None)
    return plan.parameters, plan.columns


@handles(st.Query)
def query(call: Call[st.Query]) -> Outcome:
    session = call.session
    plan = session.engine.plans.query(session, call.statement, call.types, call.values)
    return stream(session, bind(session, plan, call.values))


@handles(st.Empty, snapshot=False)
def empty(call: Call[st.Empty]) -> Outcome:
    return Outcome("")
