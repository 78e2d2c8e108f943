// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reading a guest's XML, and plugging devices in. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include <libxml/parser.h>
#include <libxml/xpath.h>
#include <libxml/xpathInternals.h>

#include "guest.h"

#define BRAID_NAMESPACE	"urn:x-braid:libvirt:1"

/* @expression can use the prefix "braid", and @alias as $alias. */
static xmlXPathObject *evaluate(xmlDoc *xml, const char *expression, const char *alias)
{
	xmlXPathContext *context = xmlXPathNewContext(xml);
	xmlXPathObject *result;

	xmlXPathRegisterNs(context, BAD_CAST "braid", BAD_CAST BRAID_NAMESPACE);
	xmlXPathRegisterVariable(context, BAD_CAST "alias", xmlXPathNewCString(alias));
	result = xmlXPathEval(BAD_CAST expression, context);
	xmlXPathFreeContext(context);
	if (!result)
		errx(1, "cannot read the guest's XML");
	return result;
}

/* Returns NULL if nothing matches. */
char *xml_text(xmlDoc *xml, const char *expression)
{
	xmlXPathObject *found = evaluate(xml, expression, "");
	xmlChar *text = xmlXPathCastToBoolean(found) ? xmlXPathCastToString(found) : NULL;

	xmlXPathFreeObject(found);
	return (char *)text;
}

/* Returns the XML of the device with that alias, or NULL. */
char *xml_device(xmlDoc *xml, const char *alias)
{
	xmlXPathObject *found = evaluate(xml, "/domain/devices/*[alias/@name = $alias]", alias);
	xmlBuffer *buffer = xmlBufferCreate();
	xmlChar *text = NULL;

	if (xmlXPathCastToBoolean(found) &&
	    xmlNodeDump(buffer, xml, found->nodesetval->nodeTab[0], 0, 0) > 0)
		text = xmlBufferDetach(buffer);
	xmlBufferFree(buffer);
	xmlXPathFreeObject(found);
	return (char *)text;
}

/* The same, of the guest as it is now. */
char *guest_device(virDomainPtr guest, const char *alias)
{
	char *text = virDomainGetXMLDesc(guest, 0), *device;
	xmlDoc *xml = text ? xmlReadDoc(BAD_CAST text, NULL, NULL, XML_PARSE_NONET) : NULL;

	device = xml ? xml_device(xml, alias) : NULL;
	xmlFreeDoc(xml);
	free(text);
	return device;
}

bool guest_has(virDomainPtr guest, const char *alias)
{
	char *device = guest_device(guest, alias);
	bool found = device;

	free(device);
	return found;
}

/* Says why through @complain if it fails. */
bool guest_plug(virDomainPtr guest, const char *device, const char *alias, complainer *complain)
{
	char reason[512];

	if (!virDomainAttachDeviceFlags(guest, device, VIR_DOMAIN_AFFECT_LIVE))
		return true;
	snprintf(reason, sizeof(reason), "%s", virGetLastErrorMessage());
	if (!strcmp(alias, REGION_ALIAS) && guest_has(guest, alias))
		return true;
	complain("cannot plug this into %s: %s\n%s", virDomainGetName(guest), reason, device);
	return false;
}
